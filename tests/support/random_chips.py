"""Random small chips as LEF, DEF, Liberty and Verilog, and random SDC files for them."""

import subprocess
from dataclasses import dataclass, field

HEADER = """library (cells) {
time_unit : "1ns"; capacitive_load_unit (1, pf); pulling_resistance_unit : "1kohm";
delay_model : table_lookup;
input_threshold_pct_rise : 50; input_threshold_pct_fall : 50;
output_threshold_pct_rise : 50; output_threshold_pct_fall : 50;
slew_lower_threshold_pct_rise : 20; slew_lower_threshold_pct_fall : 20;
slew_upper_threshold_pct_rise : 80; slew_upper_threshold_pct_fall : 80;
lu_table_template (delay) { variable_1 : input_net_transition;
  variable_2 : total_output_net_capacitance; index_1 ("0.01, 0.1, 0.4"); index_2 ("0.001, 0.05"); }
lu_table_template (check) { variable_1 : constrained_pin_transition;
  variable_2 : related_pin_transition; index_1 ("0.01, 0.1, 0.4"); index_2 ("0.01, 0.2"); }
"""
# Each master's class, and for each pin that has arcs: their timing types and related pins.
MASTERS = {
    "REG": ("BLOCK", {"D": [("setup_rising", "CK")], "Q": [("rising_edge", "CK")]}),
    "NEG": ("BLOCK", {"D": [("setup_falling", "CK")], "Q": [("falling_edge", "CK")]}),
    "DUAL": (
        "BLOCK",
        {
            "D": [("setup_rising", "CK")],
            "E": [("setup_rising", "CK2")],
            "Q": [("rising_edge", "CK2")],
            "R": [("rising_edge", "CK")],
        },
    ),
    "ASYNC": (
        "BLOCK",
        {"D": [("setup_rising", "CK")], "Q": [("rising_edge", "CK")], "R": [("+", "D")]},
    ),
    "LOGIC": ("BLOCK", {"Q": [("+", "D"), ("-", "E")]}),
    "BUF": ("CORE", {"Q": [("+", "D")]}),
    "INV": ("CORE", {"Q": [("-", "D")]}),
    "FLOP": ("CORE", {"D": [("setup_rising", "CK")], "Q": [("rising_edge", "CK")]}),
    "PAD": ("PAD INPUT", {"Q": [("+", "D")]}),
}
OUTPUT_PINS = ("Q", "R")
PASSING = ("ASYNC", "LOGIC", "BUF", "INV", "PAD")
PERIODS = (0.5, 0.75, 1, 1.2, 1.5, 2, 3)
REPORT = """
foreach end [find_timing_paths -path_delay max -group_count 1000 -endpoint_count 1] {
  puts "endpoint [get_full_name [[$end vertex] pin]] [expr {[$end slack] * 1e12}]"
}
puts "done"
"""


def pins_of(master):
    arcs = MASTERS[master][1]
    return sorted({*arcs, *(related for own in arcs.values() for _, related in own)})


def liberty(rng, lopsided, flat=False):
    """Rises and falls take different times only if it is `lopsided`. `flat` tables are constant."""

    def tables(kinds, template, least, most):
        texts = []
        for kind in kinds:
            if lopsided or not texts:
                base, slew, load = (
                    rng.uniform(least, most),
                    rng.uniform(0, 0.1),
                    rng.uniform(0, 0.06),
                )
                slew, load = (0, 0) if flat else (slew, load)
                rows = [
                    f'"{base + slew * i:.4f}, {base + slew * i + load:.4f}"' for i in (0, 0.3, 1)
                ]
            texts.append(f"{kind} ({template}) {{ values ({', '.join(rows)}); }}")
        return " ".join(texts)

    def timing(kind, related):
        sense = {"+": "positive_unate", "-": "negative_unate"}.get(kind)
        head = f"timing_sense : {sense};" if sense else f"timing_type : {kind};"
        if kind.startswith("setup"):
            body = tables(("rise_constraint", "fall_constraint"), "check", 0.01, 0.08)
        else:
            body = tables(("cell_rise", "cell_fall"), "delay", 0.02, 0.08 if sense else 0.25)
            body += tables(("rise_transition", "fall_transition"), "delay", 0.01, 0.1)
        return f'timing () {{ related_pin : "{related}"; {head} {body} }}'

    lines = [HEADER]
    for master, (_, arcs) in MASTERS.items():
        lines.append(f"cell ({master}) {{")
        for pin in pins_of(master):
            direction = "output" if pin in OUTPUT_PINS else "input"
            head = f"direction : {direction}; capacitance : {rng.uniform(0, 0.01):.4f};"
            own = " ".join(timing(*arc) for arc in arcs.get(pin, ()))
            lines.append(f"pin ({pin}) {{ {head} {'clock : true;' * ('CK' in pin)} {own} }}")
        lines.append("}")
    return "\n".join([*lines, "}\n"])


def lef(layers=""):
    lines = [
        "VERSION 5.8 ; MANUFACTURINGGRID 0.005 ; SITE s CLASS CORE ; SIZE 1 BY 2 ; END s",
        layers,
    ]
    for master, (kind, _) in MASTERS.items():
        lines.append(
            f"MACRO {master} CLASS {kind} ; SIZE {'2 BY 2' if kind != 'BLOCK' else '8 BY 8'} ;"
        )
        for i, pin in enumerate(pins_of(master)):
            direction = "OUTPUT" if pin in OUTPUT_PINS else "INPUT"
            shape = f"PORT LAYER m ; RECT 0 {i / 4} 0.1 {i / 4 + 0.1} ; END"
            lines.append(f"PIN {pin} DIRECTION {direction} ; {shape} END {pin}")
        lines.append(f"END {master}")
    return "\n".join([*lines, "END LIBRARY\n"])


@dataclass
class Chip:
    """A net is its drivers and its sinks. Each is a port's name, or `INSTANCE/PIN`."""

    instances: dict = field(default_factory=dict)
    nets: dict = field(default_factory=dict)
    ports: dict = field(default_factory=dict)
    clock_nets: list = field(default_factory=list)

    def add(self, master):
        name = f"{master.lower()}{len(self.instances)}"
        self.instances[name] = master
        return name

    def drive(self, pin, net=None):
        net = net or pin.replace("/", "_")
        self.nets.setdefault(net, ([], []))[0].append(pin)
        return net

    def pins(self, *names):
        return [f"{i}/{p}" for i, m in self.instances.items() for p in pins_of(m) if p in names]

    def shares_nets(self):
        return any(len(drivers) > 1 for drivers, _ in self.nets.values())

    def registers(self):
        return [name for name, master in self.instances.items() if "CK" in pins_of(master)]


def random_chip(rng):
    """Clocks enter at k0 and k1, and `flop0` may divide one. `io` is bidirectional."""
    chip = Chip(ports={"k0": "input", "k1": "input", "i0": "input", "i1": "input", "i2": "input"})
    clocks = [chip.drive("k0"), chip.drive("k1")]
    data = [chip.drive(port) for port in ("i0", "i1", "i2")]
    if rng.random() < 0.3:
        divider = chip.add("FLOP")
        chip.nets["k0"][1].append(f"{divider}/CK")
        chip.nets["i0"][1].append(f"{divider}/D")
        clocks.append(chip.drive(f"{divider}/Q"))
    for _ in range(rng.randrange(3)):
        cell = chip.add(rng.choice(("BUF", "INV", "PAD")))
        chip.nets[rng.choice(clocks)][1].append(f"{cell}/D")
        clocks.append(chip.drive(f"{cell}/Q"))

    masters = ["REG", *rng.choices(list(MASTERS), k=rng.randrange(4, 9))]
    made = sorted(map(chip.add, masters), key=lambda name: chip.instances[name] in PASSING)
    for name in made:  # what passes signals on comes last, and takes only earlier nets
        master, earlier = chip.instances[name], list(data)
        for pin in pins_of(master):
            if "CK" in pin:
                chip.nets[rng.choice(clocks)][1].append(f"{name}/{pin}")
            elif pin in OUTPUT_PINS:
                shares = master not in PASSING and len(data) > 3 and rng.random() < 0.06
                data.append(chip.drive(f"{name}/{pin}", data[-1] if shares else None))
            elif master in PASSING:
                chip.nets[rng.choice(earlier)][1].append(f"{name}/{pin}")
    for name in made:
        for pin in pins_of(chip.instances[name]):
            if chip.instances[name] not in PASSING and pin in ("D", "E"):
                chip.nets[rng.choice(data)][1].append(f"{name}/{pin}")
    inner = list(dict.fromkeys(data[3:]))
    for port, net in zip(
        ("o0", "o1", "io")[: rng.choice((2, 2, 2, 3))], rng.sample(inner, len(inner)), strict=False
    ):
        chip.ports[port] = "inout" if port == "io" else "output"
        drivers, sinks = chip.nets.pop(net)
        chip.nets[port] = drivers + [port] * (port == "io"), [*sinks, port]
    for net, (drivers, sinks) in chip.nets.items():
        if not sinks and "/" in drivers[0] and net not in clocks and rng.random() < 0.9:
            sinks.append(net)
            chip.ports[net] = "output"
    chip.clock_nets = clocks
    return chip


def def_of(chip, rng):
    lines = ["VERSION 5.8 ; DESIGN top ; UNITS DISTANCE MICRONS 1000 ;"]
    lines += ["DIEAREA ( 0 0 ) ( 100000 100000 ) ;", f"COMPONENTS {len(chip.instances)} ;"]
    spots = rng.sample(range(100), len(chip.instances))
    for (name, master), spot in zip(chip.instances.items(), spots, strict=True):
        status = "PLACED" if MASTERS[master][0] == "BLOCK" else "FIXED"
        lines.append(f"- {name} {master} + {status} ( {spot % 10}0000 {spot // 10}0000 ) N ;")
    lines += ["END COMPONENTS", f"PINS {len(chip.ports)} ;"]
    for port, direction in chip.ports.items():
        place = f"LAYER m ( 0 0 ) ( 2 2 ) + FIXED ( 0 {rng.randrange(100_000)} ) N"
        lines.append(f"- {port} + NET {port} + DIRECTION {direction.upper()} + {place} ;")
    lines += ["END PINS", f"NETS {len(chip.nets)} ;"]
    for net, (drivers, sinks) in chip.nets.items():
        pins = [pin.split("/") if "/" in pin else ("PIN", pin) for pin in {*drivers, *sinks}]
        lines.append(f"- {net} {' '.join(f'( {a} {b} )' for a, b in sorted(map(tuple, pins)))} ;")
    return "\n".join([*lines, "END NETS", "END DESIGN\n"])


def verilog_of(chip):
    lines = [f"module top ({', '.join(chip.ports)});"]
    lines += [f"{direction} {port};" for port, direction in chip.ports.items()]
    nets = {pin: net for net, (drivers, sinks) in chip.nets.items() for pin in drivers + sinks}
    for name, master in chip.instances.items():
        pins = [f".{pin}({nets[f'{name}/{pin}']})" for pin in pins_of(master)]
        lines.append(f"{master} {name} ({', '.join(pins)});")
    return "\n".join([*lines, "endmodule\n"])


class RandomSdc:
    """`loosened` says that OpenSTA may find more slack, as for a false path that we ignore."""

    def __init__(self, rng, chip, with_drivers):
        self.rng, self.chip, self.loosened = rng, chip, False
        self.clocks, self.lines = [], []
        self.add_clocks()
        usual = [self.port_delay] * 6 + [self.latency, self.uncertainty, self.derate] * 2
        usual += [self.false_path, self.multicycle, self.multicycle, self.max_delay] * 2
        usual += [self.groups, self.load, self.clock_transition, self.input_transition]
        usual += [self.driver] * (2 * with_drivers)
        for _ in range(rng.randrange(2, 12)):
            make = self.rare if rng.random() < 0.02 else rng.choice(usual)
            self.lines.append(make())
        self.text = "\n".join(self.lines) + "\n"
        drivers = ("set_input_transition", "set_drive ", "set_driving_cell")
        self.loosened |= sum(command in self.text for command in drivers) > 1

    def time(self, low, high):
        return f"{self.rng.uniform(low, high):.3f}"

    def maybe(self, share, *options):
        return self.rng.choice(options) if self.rng.random() < share else ""

    def some(self, names):
        count = min(len(names), self.rng.choice((1, 1, 2)))
        return "{" + " ".join(self.rng.sample(names, count)) + "}"

    def clock(self):
        return f"[get_clocks {self.rng.choice(self.clocks)}]"

    def ports(self, side):
        names = [p for p, way in self.chip.ports.items() if way in (side, "inout") and p[0] != "k"]
        every = "[get_ports i?]" if side == "input" else "[all_outputs]"
        return self.maybe(0.25, every, f"[all_{side}s]") or f"[get_ports {self.some(names)}]"

    def add_clocks(self):
        rng = self.rng
        wanted = [("c0", "[get_ports k0]"), ("c1", "[get_ports k1]")]
        wanted += [("added", "-add [get_ports k1]")] * (rng.random() < 0.2)
        wanted += [("virtual", "")] * (rng.random() < 0.4)
        for name, source in wanted:
            period, rise = rng.choice(PERIODS), rng.choice((0, 0.05, 0.1))
            shape = self.maybe(0.3, f"-waveform {{{rise} {rise + rng.choice((0.2, 0.25))}}}")
            self.lines.append(f"create_clock -name {name} -period {period} {shape} {source}")
            self.clocks.append(name)
        if self.chip.instances.get("flop0") and rng.random() < 0.95:
            ways = ["-edges {1 3 5}", "-edges {2 4 8}", "-edges {1 2 5} -edge_shift {0.1 0.1 0.1}"]
            ways += [f"-divide_by {n}" for n in (1, 2, 3, 4, 6)]
            way = rng.choice([*ways, "-multiply_by 2", "-multiply_by 2 -duty_cycle 25"])
            way += self.maybe(0.2 * ("edges" not in way), " -invert")
            self.loosened |= "-invert" in way  # OpenSTA misses edges that lie past the period
            source = "-source [get_ports k0] " + self.maybe(0.5, "-master_clock c0 -add")
            self.lines.append(f"create_generated_clock -name gen {source} {way} [get_pins flop0/Q]")
            self.clocks.append("gen")

    def port_delay(self):
        side = self.rng.choice(("input", "output"))
        options = [
            self.maybe(0.97, f"-clock {self.clock()}"),
            self.maybe(0.3, "-add_delay"),
            self.maybe(0.3, "-max"),
            self.maybe(0.1, "-rise", "-fall"),
            self.maybe(0.1, "-source_latency_included", "-network_latency_included"),
        ]
        options.append(self.maybe(0.2 * bool(options[0]), "-clock_fall"))
        return f"set_{side}_delay {' '.join(options)} {self.time(-0.1, 0.3)} {self.ports(side)}"

    def latency(self):
        where = self.maybe(0.6, "-source", "-source -early", "-source -late")
        options = f"{where} {self.maybe(0.3, '-min', '-max')} {self.maybe(0.2, '-rise', '-fall')}"
        clocks = self.maybe(0.3, "[all_clocks]") or self.clock()
        # OpenSTA gives credit for a source that is earlier when it is late, or is another clock's.
        is_early = "-early" in options or "-min" in options
        self.loosened |= "-source" in options and options.split()[1:] != [] and "gen" in self.clocks
        value = self.time(-0.1, 0) if is_early else self.time(0.15, 0.3)
        value = value if is_early or "-late" in options or "-max" in options else self.time(0, 0.15)
        return f"set_clock_latency {options} {value} {clocks}"

    def uncertainty(self):
        start = self.maybe(0.2, "-rise_from", "-fall_from") or "-from"
        end = self.maybe(0.2, "-rise_to", "-fall_to") or "-to"
        clocks = self.maybe(0.4, f"{start} {self.clock()} {end} {self.clock()}") or self.clock()
        return f"set_clock_uncertainty {self.maybe(0.3, '-setup')} {self.time(0, 0.15)} {clocks}"

    def derate(self):
        kind = self.maybe(0.6, "-cell_delay", "-net_delay", "-cell_check")
        when = self.rng.choice(("-late", "-late", "-late -data", "-late -clock", "-early"))
        if len(self.chip.clock_nets) > 2:  # OpenSTA credits an ideal clock with its cells' derates
            when = "-late -data"
        return f"set_timing_derate {when} {kind} {self.time(0.8, 1.3)}"

    def paths(self):
        chip, rng = self.chip, self.rng
        cells = chip.registers()

        def end(side, *pins):
            named = [pin for pin in chip.pins(*pins) if pin.split("/")[0] in cells]
            return rng.choice(
                [
                    self.clock(),
                    self.clock(),
                    self.ports(side),
                    f"[get_cells {self.some(cells)}]",
                    "[get_cells reg*]",
                    f"[get_pins {self.some(named)}]",
                    f"[list {self.clock()} [get_cells {rng.choice(cells)}]]",
                ]
            )

        start, stop = f"-from {end('input', 'CK', 'CK2')}", f"-to {end('output', 'D', 'E')}"
        return rng.choice((start, stop, f"{start} {stop}"))

    def narrowed(self):
        """Now and then, paths that we do not tell apart from others."""
        pin = self.rng.choice(self.chip.pins("Q", "D"))
        paths = self.paths()
        edges = ("-rise", "-fall") if "-to " in paths else ()
        narrower = self.maybe(0.12, f"-through [get_pins {pin}]", *edges)
        self.loosened |= bool(narrower)
        return f"{paths} {narrower}"

    def false_path(self):
        return f"set_false_path {self.maybe(0.3, '-setup', '-hold')} {self.narrowed()}"

    def multicycle(self):
        options = (
            f"{self.maybe(0.6, '-setup', '-setup', '-hold')} {self.maybe(0.4, '-start', '-end')}"
        )
        return f"set_multicycle_path {self.rng.choice((0, 1, 2, 2, 3))} {options} {self.narrowed()}"

    def max_delay(self):
        options = self.maybe(0.15, "-ignore_clock_latency")
        return f"set_max_delay {self.time(0.2, 1.5)} {options} {self.narrowed()}"

    def groups(self):
        first, *rest = self.rng.sample(self.clocks, len(self.clocks))
        kind = self.rng.choice(("-asynchronous", "-logically_exclusive", "-physically_exclusive"))
        other = self.maybe(0.7, f"-group {self.some(rest)}")
        return f"set_clock_groups -name g{len(self.lines)} {kind} -group {first} {other}"

    def load(self):
        side = self.rng.choice(("output", "output", "input"))
        kind = self.maybe(0.3, "-pin_load", "-wire_load", "-max")
        return f"set_load {kind} {self.time(0, 0.05)} {self.ports(side)}"

    def clock_transition(self):
        clocks = self.rng.choice(("c0", "{c1 added}" if "added" in self.clocks else "c1"))
        return f"set_clock_transition {self.time(0, 0.2)} [get_clocks {clocks}]"

    def input_transition(self):
        return f"set_input_transition {self.time(0, 0.3)} {self.ports('input')}"

    def driver(self):
        slew = self.time(0, 0.2)
        slews = self.maybe(0.4, f"-input_transition_rise {slew} -input_transition_fall {slew}")
        cell = f"set_driving_cell -lib_cell {self.rng.choice(('BUF', 'INV'))} {slews}"
        return f"{self.maybe(0.3, f'set_drive {self.time(0, 3)}') or cell} {self.ports('input')}"

    def rare(self):
        pin, clock = self.rng.choice(self.chip.pins("CK")), self.clock()
        self.loosened = True
        return self.rng.choice(
            [
                f"set_propagated_clock {clock}",
                f"set_clock_latency 0.3 [get_pins {pin}]",
                f"set_clock_uncertainty 0.3 [get_pins {pin}]",
                "set_clock_latency -source 0.2 [get_ports k0]",
                f"set_timing_derate -late 1.5 [get_cells {pin.split('/')[0]}]",
                "set_timing_derate -late -rise 1.3",
                f"set_disable_timing [get_cells {pin.split('/')[0]}]",
                "set_case_analysis 0 [get_ports i1]",
                f"set_max_delay 0.1 -from [get_pins {self.rng.choice(self.chip.pins('Q', 'D'))}]",
                f"set_max_delay 0.1 -to [get_pins {self.rng.choice(self.chip.pins('Q', 'D'))}]",
                f"set_input_delay 0.3 -clock {clock} [get_pins {pin.split('/')[0]}/D]",
                f"set_input_delay -min 0.1 -clock {clock} [get_ports i0]",
                "set_clock_transition -rise 0.3 [get_clocks c1]",
                "set_load -rise 0.1 [all_outputs]",
                "set_input_transition -fall 0.4 [get_ports i0]",
                f"set_false_path -from [get_pins {self.rng.choice(self.chip.pins('Q'))}]",
            ]
        )


def opensta(folder, *commands):
    """Each endpoint's slack in picoseconds, for the files `cells.lib`, `top.v` and `top.sdc`.

    It is None if OpenSTA crashes, as on an exception with only a `-to` of clocks and cells.
    """
    script = ["read_liberty cells.lib", "read_verilog top.v", "link_design top", *commands]
    (folder / "run.tcl").write_text("\n".join([*script, "source top.sdc", REPORT]))
    command = ["sta", "-no_init", "-no_splash", "-exit", "run.tcl"]
    run = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True, timeout=60)
    if run.returncode < 0:
        return None
    rows = [line.split() for line in (run.stdout + run.stderr).splitlines() if line.strip()]
    # It exits with 0 after errors.
    assert all(row[0] in ("endpoint", "done", "Warning:") for row in rows), run.stdout + run.stderr
    assert ["done"] in rows
    slacks = {}
    for _, pin, slack in (row for row in rows if row[0] == "endpoint"):
        slacks[pin] = min(float(slack), slacks.get(pin, float("inf")))
    return slacks
