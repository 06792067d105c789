"""Liberty files: their syntax, units, buses and tables."""

import gzip
from pathlib import Path

import pytest

from floorplan_env.errors import InputError
from floorplan_env.formats.liberty import read_liberty
from support.saving import HABITS

TEXT = r"""/* A memory, with { a brace in a comment. */
library ("slow") {
  time_unit : "10ps" ; capacitive_load_unit (1.0, "ff");
  voltage_unit : "1mV"; nom_voltage : 900
  leakage_power_unit : 1uW; // as some tools write it
  default_input_pin_cap : 2;
  lu_table_template (turned) {
    variable_1 : total_output_net_capacitance; variable_2 : input_net_transition;
    index_1 ("1, 2, 4"); index_2 ("1, 2");
  }
  type (word) { bit_from : 3; bit_to : 0; bit_width : 4; }
  cell (RAM) {
    leakage_power () { when : "!(A & \"B\")"; value : 40; }
    leakage_power () { value : 70; }
    pin (CLK) { direction : input; clock : true; min_period : 50; }
    bus (A) { bus_type : word; direction : input;
      timing () { related_pin : "CLK"; timing_type : setup_falling;
        rise_constraint (scalar) { values ("3"); } }
      pin (A[3:2]) { rise_capacitance : 5; fall_capacitance : 4; }
      timing () { related_pin : "CLK"; timing_type : hold_falling;
        rise_constraint (scalar) { values ("9"); } }
    }
    bus (Q) { bus_type : word; direction : output;
      timing () { related_pin : "A"; timing_sense : negative_unate;
        cell_rise (turned) { index_2 ("1, 3");
          values ( \
            "10, 12", \
            "20, 22", \
            "30, 32" ); } }
    }
  }
}
"""
SCALED = """k_volt_cell_rise : -0.4; default_operating_conditions : low;
  operating_conditions (low) { voltage : 800; }"""


def library_of(text, name="a.lib"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_liberty(Path(name))


def test_units_buses_and_tables(folder):
    library = library_of(TEXT)
    assert (library.name, library.time_unit_ns, library.voltage) == ("slow", 0.01, 0.9)
    (cell,) = library.cells
    assert (cell.leakage_mw, cell.by_pin["CLK"].min_period_ns) == (pytest.approx(0.07), 0.5)
    loads = [cell.by_pin[f"A[{bit}]"].capacitance_pf for bit in (3, 0)]
    assert loads == [(0.004, 0.005), (0.002, 0.002)]
    (setup,) = cell.by_pin["A[2]"].arcs
    assert (setup.kind, setup.falling, setup.delays[0].at(9, 9)) == ("setup", True, 0.03)
    (through,) = cell.by_pin["Q[1]"].arcs
    assert (through.sense, through.bitwise, through.related[0]) == ("negative", True, "A[3]")
    (table,) = through.delays
    assert table.at(0.02, 0.003) == pytest.approx(0.26)
    assert table.at(0, 0.006) == pytest.approx(0.39)
    assert (table.row_slope(), table.column_slope()) == pytest.approx((1, 100))


@pytest.mark.parametrize("habit", [habit for habit in HABITS if habit not in ("tight", "comments")])
def test_files_as_people_save_them(habit, folder):
    assert library_of(HABITS[habit](TEXT)).cells == library_of(TEXT).cells


def test_other_bytes_in_a_comment_and_gzip(folder):
    packed = gzip.compress(b"/* \xa9 */" + TEXT.encode())
    assert library_of(packed, "a.lib.gz").cells == library_of(TEXT).cells


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        ("pin (CLK)", "latch (A, B) { } pin (CLK)", "a latch"),
        ("hold_falling", "setpu_falling", "a setpu_falling check"),
        ("nom_voltage : 900", f"nom_voltage : 900; {SCALED}", "k-factors"),
        ("hold_falling", "nochange_high_low", "a nochange_high_low check"),
        ("variable_1 : total_output_net", "variable_1 : related_out_total_output_net", "a table"),
        ('rise_constraint (scalar) { values ("3"); }', "intrinsic_rise : 3;", "an arc with no"),
        ('related_pin : "A"', 'related_pin : "inner"', "an arc from an internal pin"),
    ],
)
def test_what_the_timer_cannot_follow_is_named(old, new, what, folder):
    assert library_of(TEXT.replace(old, new)).cells[0].unmodelled.startswith(what)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-4], "cut short inside the cell group of line 12"),
        (TEXT + "}", "line 33: cannot read '}'"),
        ("", "has 0 library groups"),
        ("MACRO RAM CLASS BLOCK ;", "line 1: cannot read 'MACRO RAM"),
        (b"\0\1\2", "not a compiled .db"),
        (TEXT.replace("10ps", "weeks"), "time_unit is 'weeks'"),
        (TEXT.replace('"30, 32"', '"30"'), "line 12: cell RAM: a table's values do not fit"),
        (TEXT.replace('"20, 22"', '"20, nan"'), "line 12: cell RAM: values is 'nan'"),
        (TEXT.replace("type (word)", "type (byte)"), "bus_type 'word' is not defined"),
        (TEXT.replace("bit_from : 3", "bit_from : 999999999"), "more than 65,536 bits"),
    ],
)
def test_bad_files_name_their_fault(text, message, folder):
    with pytest.raises(InputError, match=rf"^a\.lib: .*{message}"):
        library_of(text)


def test_a_real_memory(data):
    (cell,) = read_liberty(data / "lefdef/tilos-ng45/fakeram45_256x16.lib").cells
    arcs = [cell.by_pin[pin].arcs[0] for pin in ("rd_out[15]", "addr_in[0]")]
    assert [arc.delays[0].at(0, 0) for arc in arcs] == pytest.approx([0.261, 0.05])
    assert (len(cell.by_pin), cell.unmodelled) == (59, "")
    assert (cell.leakage_mw, cell.by_pin["clk"].energy_pj) == pytest.approx(
        (0.43235, 4.71 + 0.025 * 1.1**2)
    )
