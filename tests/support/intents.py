"""Small constraint files for the store's tests."""

CLOCK = b"create_clock -name clk -period 1.0 [get_ports clk]\n"
DELAYS = b"""set_input_delay 0.2 -clock clk [all_inputs]
set_output_delay 0.1 -clock clk [all_outputs]
"""
LOADS = b"set_driving_cell -lib_cell BUF [all_inputs]\nset_load 0.01 [all_outputs]\n"
SDC = CLOCK + DELAYS + LOADS
UPF = b"create_power_domain TOP -include_scope\ncreate_power_domain LOW -elements {C D}\n"
MMMC = b"""create_constraint_mode -name func -sdc_files func.sdc
create_constraint_mode -name scan -sdc_files scan.sdc
create_library_set -name libs -timing {cells.lib}
create_delay_corner -name slow -library_set libs
create_analysis_view -name wc_cmax -constraint_mode func -delay_corner slow
create_analysis_view -name wc_scan -constraint_mode scan -delay_corner slow
set_analysis_view -setup {wc_cmax wc_scan} -hold {wc_cmax}
"""
FLOORPLAN = b"""version = 1

[goals]
target_frequency_mhz = 900
area_budget = 200
power_budget_mw = 50

[constraints]
max_transition_ns = 0.3
fences = [{name = "west", macros = ["A"], rectangles = [[0, 0, 8, 20]]}]
halos = [{macros = "B", width = 1}]
fixed = [{macro = "D", x = 17, y = 16, orientation = "FN"}]

[timing]
wire_delay_ns = 0.02
models = [{macros = "*", delay_ns = 0.3, setup_ns = 0.05, power_mw = 2}]
"""


def period(value):
    return f"constraints.clock_period_ns = {value}".encode()


def period_of(intent, corner=0, clock=0):
    return intent.constraints.corners[corner].mode.clocks[clock].period_ns


def store_views(store, folder, **more):
    """Two modes, of which `func` lacks its input delay."""
    (folder / "func.sdc").write_bytes(CLOCK + DELAYS.splitlines(keepends=True)[1] + LOADS)
    (folder / "scan.sdc").write_bytes(SDC.replace(b"1.0", b"10"))
    return store.store("mmc", MMMC, path=folder / "views.tcl", **more)
