"""Small Liberty files."""


def ram_liberty(delay, setup=0.05, unit="1ns", fall=None):
    def table(kind, value):
        return f'{kind} (scalar) {{ values ("{value}"); }}'

    return f"""library (ram) {{ time_unit : "{unit}"; capacitive_load_unit (1, pf);
      leakage_power_unit : "1mW"; nom_voltage : 2;
      cell (RAM) {{ cell_leakage_power : 3;
        pin (CK) {{ direction : input; clock : true;
          internal_power () {{ {table("rise_power", 2)} {table("fall_power", 1)} }} }}
        pin (D) {{ direction : input; timing () {{ related_pin : CK; timing_type : setup_rising;
          {table("rise_constraint", setup)} }} }}
        pin (Q) {{ direction : output; timing () {{ related_pin : CK; timing_type : rising_edge;
          {table("cell_rise", delay)} {table("cell_fall", fall or delay)} }} }} }}
      cell (BUF_X1) {{ pin (A) {{ direction : input; }} pin (Z) {{ direction : output;
          timing () {{ related_pin : A; {table("cell_rise", 0.02)} }} }} }} }}"""
