"""Static timing analysis of a placement, a model of its power, and the limits on both.

To follow a design from its netlist to its slack, read these in order:

1. `defaults`: the corners, clocks and wire model that apply to a design.
2. `graph`: the arrays that the rest fills in, and the terms vertex, arc and launch group.
3. `netlist`: the design's nodes and nets as vertices and arcs.
4. `selections`: the vertices that an SDC pattern names.
5. `clock_network`: the clocks that reach each register.
6. `delays`: the delays of cells and wires, from Liberty tables or stated times.
7. `exceptions`: the time that each path is allowed, after false and multicycle paths.
8. `corner`: the last three combined into launch and required times, for one corner.
9. `timer`: all corners packed into one graph, once for each design.
10. `kernel`: wire lengths, arrival times and slacks, for each placement.
11. `report`: WNS, TNS and critical paths.

On top of the timer, `power` estimates power, `unchecked` lists what cannot be checked, `limits`
holds an intent's constraints and goals, `costs` prices them, and `episodes` turns that into
rewards. Only `kernel`, `costs` and `episodes` load Numba.
"""
