"""A small Bookshelf placement set in the form of ISPD 2005's."""

SMALL_SET = {
    "nodes": """UCLA nodes 1.0
a 8 12
b 8 12
ram 100 120 terminal
rom 60 48 terminal
pad 4 4 terminal
bump 4 4 terminal_NI
""",
    "nets": """UCLA nets 1.0
NetDegree : 4 data
ram I : 10 20
a I : 0 0
rom I : -5 0
ram O : 50 60
NetDegree : 3 loop
ram O : 1 1
ram I : 2 2
bump I : 0 0
NetDegree : 3 feed
pad O : 0 0
b I : 0 0
rom I : 30 24
""",
    "pl": "a 0 0\nb 0 0\nram 20 24\nrom 200 240\npad 444 10\nbump 500 500\n",
    "scl": """CoreRow Horizontal
Coordinate : 0
Height : 12
Sitespacing : 1
SubrowOrigin : 0 NumSites : 400
End
""",
}


def write_small_set(folder):
    for kind, text in SMALL_SET.items():
        (folder / f"small.{kind}").write_text(text)
    return folder / "small.nodes"
