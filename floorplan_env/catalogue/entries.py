"""The catalogue's names, and the files behind each."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from floorplan_env.errors import InputError, suggestion
from floorplan_env.limits import MAX_MACROS

# Families of like designs, each of which a list of the whole catalogue gives in one row.
SERIES = {
    "ispd05": "ISPD 2005, with standard cells",
    "maskplace": "ISPD 2005, as MaskPlace reduces it",
    "iccad04": "ICCAD 2004, with standard cells",
    "floorset": "FloorSet-Lite, by its number of blocks",
}


class KnownCounts(NamedTuple):
    """What papers say that a placement set holds. The last two are of the `maskplace` view."""

    nodes: int | None = None
    nets: int | None = None
    macros: int | None = None
    nets_between_macros: int | None = None

    def mismatches(self, **found: int) -> list[str]:
        """In words, each of these counts that is known to be another."""
        return [
            f"{count:,} {what.replace('_', ' ')} in place of {known:,}"
            for what, count in found.items()
            if (known := getattr(self, what)) not in (None, count)
        ]


class CatalogueEntry(NamedTuple):
    """One public design. Its files are named by their paths in a data folder."""

    name: str
    about: str
    files: tuple[str, ...]  # all that reading it takes, the design's own first
    placements: tuple[str, ...] = ()  # other people's, each in a file apart
    lacks: str | None = None  # the extension of a file that its .aux lists and its origin lacks
    reduced: bool = False  # whether loading keeps only the hard macros and the nets between them
    view: str | None = None  # unless another is asked for
    counts: KnownCounts = KnownCounts()

    @property
    def variant(self) -> str:
        """The design's own file, which tells apart the published versions of one benchmark."""
        return self.files[0]

    @property
    def lefs(self) -> tuple[str, ...]:
        return tuple(file for file in self.files if file.endswith(".lef"))

    @property
    def placement_names(self) -> list[str]:
        return [PurePosixPath(file).name for file in self.placements]

    def file_named(self, name: str) -> str:
        known = {PurePosixPath(file).name: file for file in self.files + self.placements}
        if name not in known:
            raise InputError(f"{self.name} has no file {name!r}; choose from {', '.join(known)}")
        return known[name]


def _files(stem: str, suffixes: str) -> tuple[str, ...]:
    return tuple(f"{stem}.{suffix}" for suffix in suffixes.split())


def _floorplans() -> Iterator[CatalogueEntry]:
    hard = "hard blocks"
    soft = "soft blocks"
    bookshelf = "blocks nets pl"
    for n in ("n10", "n30", "n50"):
        yield CatalogueEntry(f"gsrc:{n}", hard, _files(f"gsrc/hard/{n}", bookshelf))
    for n in ("n100", "n200", "n300"):
        yield CatalogueEntry(f"gsrc:{n}", hard, _files(f"gsrc/hard/{n}", bookshelf))
        yield CatalogueEntry(f"gsrc:{n}-soft", soft, _files(f"gsrc/soft/{n}", bookshelf))
        course = f"gsrc/course/{n}"
        solved = f"romulus0914/{n}_01", f"romulus0914/{n}_015", f"EricLu1218/{n}"
        yield CatalogueEntry(
            f"gsrc:{n}-course",
            f"{hard}, a course's pads",
            _files(course, "hardblocks nets pl"),
            tuple(f"gsrc/course-solutions/{name}.floorplan" for name in solved),
        )
        yield CatalogueEntry(
            f"gsrc:{n}-course-soft",
            f"{soft}, a course's pads",
            _files(course, "softblocks nets pl"),
        )
    for n in ("apte", "xerox", "hp", "ami33", "ami49"):
        yield CatalogueEntry(f"mcnc:{n}", hard, _files(f"mcnc/hard/{n}", bookshelf))
        if n == "ami33":
            yield CatalogueEntry(f"mcnc:{n}-soft", soft, _files(f"mcnc/soft/{n}", bookshelf))
        yield CatalogueEntry(
            f"mcnc:{n}-course",
            f"{hard}, a course's outline and nets",
            _files(f"mcnc/course/{n}", "block nets"),
            (f"mcnc/course-solutions/mirkat1206/{n}.rpt",),
        )


def _placement_sets() -> Iterator[CatalogueEntry]:
    whole = "aux nodes nets wts pl scl"
    for n in ("ibm01", "ibm02"):
        stem = f"bookshelf/hbplus/{n}/{n}"
        yield CatalogueEntry(
            f"ibm:{n}", "IBM-HB+, hard and soft blocks", _files(stem, "blocks nets pl")
        )
        yield CatalogueEntry(f"ibm:{n}-aux", "IBM-HB+, as a placement set", _files(stem, whole))
    stem = "bookshelf/headerless/ibm01/ibm01"
    yield CatalogueEntry(
        "ibm:ibm01-cells", "macros and standard cells", _files(stem, "nodes nets pl")
    )
    stem = "bookshelf/ispd2005-partial/adaptec1/adaptec1"
    yield CatalogueEntry(
        "ispd:adaptec1", "without its nets", _files(stem, "aux nodes wts pl scl"), lacks=".nets"
    )
    stem = "bookshelf/umpack/saurabh1"
    yield CatalogueEntry("umpack:saurabh1", "a small test", _files(stem, "aux nodes nets pl scl"))


# The nets here and below are as the paper on ChiPFormer (Lai et al., 2023) lists them, and those of
# ibm05 as the ISPD 1998 circuit has them. Reports of bigblue3's macros differ.
_ISPD_2005 = {
    "adaptec1": KnownCounts(211_447, 221_142, 543, 693),
    "adaptec2": KnownCounts(255_023, 266_009, 566),
    "adaptec3": KnownCounts(451_650, 466_758, 723),
    "adaptec4": KnownCounts(496_045, 515_951, 1_329),
    "bigblue1": KnownCounts(278_164, 284_479, 560),
    "bigblue2": KnownCounts(557_866, 577_235, 23_084),
    "bigblue3": KnownCounts(1_096_812, 1_123_170),
    "bigblue4": KnownCounts(2_177_353, 2_229_886, 8_170),
}
_ICCAD_2004_NETS = (
    *(14_111, 19_584, 27_401, 31_970, 28_446, 34_826, 48_117, 50_513, 60_902),
    *(75_196, 81_454, 77_240, 99_666, 152_772, 186_608, 190_048, 189_581, 201_920),
)


def _contest_sets() -> Iterator[CatalogueEntry]:
    for n, counts in _ISPD_2005.items():
        files = _files(f"bookshelf/ispd2005/{n}/{n}", "nodes.xz nets.xz pl.xz scl.xz")
        yield CatalogueEntry(f"ispd05:{n}", SERIES["ispd05"], files, counts=counts)
        if (counts.macros or 0) <= MAX_MACROS:
            about = SERIES["maskplace"]
            yield CatalogueEntry(f"maskplace:{n}", about, files, view="maskplace", counts=counts)
    for number, nets in enumerate(_ICCAD_2004_NETS, 1):
        n = f"ibm{number:02}"
        files = _files(f"bookshelf/iccad04/{n}/{n}", "nodes.xz nets.xz wts.xz pl.xz scl.xz")
        yield CatalogueEntry(
            f"iccad04:{n}", SERIES["iccad04"], files, counts=KnownCounts(nets=nets)
        )
    for blocks in range(21, 121):
        folder = f"floorset/lite/config_{blocks}"
        files = f"{folder}/litedata_1.pth", f"{folder}/litelabel_1.pth"
        yield CatalogueEntry(f"floorset:{blocks}", SERIES["floorset"], files)


def _chips() -> Iterator[CatalogueEntry]:
    folder = "ct/ariane133_ng45"
    yield CatalogueEntry(
        "ct:ariane133",
        "Ariane in NanGate45, clustered",
        (f"{folder}/netlist.pb.txt.gz", f"{folder}/initial.plc"),
        (f"{folder}/legalized.plc",),
    )
    tests = "macro_tiles_10x10 sample_clustered simple_grouped_with_coords_with_blockage"
    for n in (*tests.split(), "toy_macro_stdcell"):
        files = f"ct/google/{n}/netlist.pb.txt", f"ct/google/{n}/initial.plc"
        yield CatalogueEntry(f"ct:{n}", "a small test", files)
    flat = {"ariane136": "ariane", "mempool_tile": "mempool_tile_wrap"}
    for n, stem in (flat | {"nvdla": "NV_NVDLA_partition_c"}).items():
        about = "in NanGate45, with its standard cells and a commercial placement"
        yield CatalogueEntry(f"tilos:{n}", about, (f"tilos/NanGate45/{n}/{stem}.pb.txt.gz",))
    files = "lefdef/ct-ariane/ariane.def.gz", "lefdef/ct-ariane/ariane.lef"
    yield CatalogueEntry("lefdef:ct-ariane", "Ariane with its standard cells", files)
    folder = "lefdef/tilos-ng45"
    files = f"{folder}/ariane133_fp_placed_macros.def", f"{folder}/fakeram45_256x16.lef"
    yield CatalogueEntry("lefdef:ariane133", "Ariane's SRAMs in NanGate45, no cells", files)
    for n in ("macro_only", "boundary_push1", "orientation_improve1"):
        lef = "macro_only" if n == "macro_only" else "orientation_improve1"
        files = f"lefdef/openroad/{n}.def", f"lefdef/openroad/{lef}.lef"
        yield CatalogueEntry(f"lefdef:{n}", "a small test", files)


def _reduced(whole: CatalogueEntry) -> CatalogueEntry:
    """A design in the form on which other placers were measured."""
    about = f"only the hard macros of {whole.name}, unturned, on a square die"
    name = whole.name.partition(":")[2]
    return CatalogueEntry(f"reduced:{name}", about, whole.files, reduced=True)


_PUBLISHED = {entry.name: entry for entry in (*_floorplans(), *_placement_sets(), *_chips())}
_REDUCED = [_reduced(_PUBLISHED[name]) for name in ("ibm:ibm01", "ct:ariane133")]
ENTRIES = _PUBLISHED | {entry.name: entry for entry in (*_REDUCED, *_contest_sets())}
FAMILIES = tuple(dict.fromkeys(name.partition(":")[0] for name in ENTRIES))


def is_catalogued(source: object) -> bool:
    """Whether it is text with a family's prefix. `./gsrc:x` and a Path are always files."""
    return isinstance(source, str) and source.lower().startswith(tuple(f"{f}:" for f in FAMILIES))


def entry_named(name: str) -> CatalogueEntry:
    if name.lower() not in ENTRIES:
        raise InputError(
            f"the catalogue has no {name!r}{suggestion(name, list(ENTRIES))}; "
            "see: floorplan data list"
        )
    return ENTRIES[name.lower()]


def entries_named(name: str) -> list[CatalogueEntry]:
    """One design, or all of a family such as `gsrc`."""
    family = [e for e in ENTRIES.values() if e.name.startswith(f"{name.lower().rstrip(':')}:")]
    return family or [entry_named(name)]


def in_rows() -> dict[str, list[CatalogueEntry]]:
    """The whole catalogue by the titles of its rows, with one row for each of `SERIES`."""
    rows = {name: [entry] for name, entry in ENTRIES.items() if name.split(":")[0] not in SERIES}
    for members in map(entries_named, SERIES):
        rows[f"{members[0].name} to {members[-1].name.partition(':')[2]}"] = members
    return rows


def file_of(name: str) -> tuple[CatalogueEntry, str]:
    """The entry and the file that `ct:ariane133` or `ct:ariane133/legalized.plc` names."""
    design, slash, own_name = name.partition("/")
    entry = entry_named(design)
    return entry, entry.file_named(own_name) if slash else entry.variant
