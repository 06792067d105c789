"""The `data` commands, for the catalogue of public designs."""

from typing import Annotated, Any

from typer import Argument, Option

from floorplan_cli.options import Json
from floorplan_cli.output import print_fields, print_json, print_table, tell
from floorplan_env.catalogue import store
from floorplan_env.catalogue.entries import ENTRIES, CatalogueEntry, entries_named, file_of, in_rows
from floorplan_env.catalogue.origins import origins
from floorplan_env.errors import InputError

Names = Annotated[
    list[str] | None,
    Argument(
        metavar="NAME...",
        help="A design such as gsrc:n100, or a family such as gsrc.",
        show_default=False,
    ),
]


def list_designs(names: Names = None, as_json: Json = False) -> None:
    """List the catalogue's designs, and where each is on this machine. It downloads nothing."""
    entries = _chosen(names or list(ENTRIES))
    if as_json:
        print_json({"designs": [_described(entry) for entry in entries]})
        return
    rows = {entry.name: [entry] for entry in entries} if names else in_rows()
    print_table(
        ["name", "is", "here", "placements"],
        [
            [title, members[0].about, _whereabouts(members), " ".join(members[0].placement_names)]
            for title, members in rows.items()
        ],
        words=4,
    )
    tell("Name a family, such as floorset, to list all of it. --json gives credit and licences.")
    tell("A placement is named as in ct:ariane133/legalized.plc.")


def _whereabouts(entries: list[CatalogueEntry]) -> str:
    folders = [store.folder_with(entry.files) for entry in entries]
    if len(set(folders)) > 1:
        return f"{len(folders) - folders.count(None)} of {len(folders)}"
    places = {store.data_folder(): "FLOORPLAN_DATA", store.downloads_folder(): "cache", None: "no"}
    return places[folders[0]]


def fetch(
    names: Names = None,
    everything: Annotated[bool, Option("--all", help="Fetch the whole catalogue.")] = False,
    as_json: Json = False,
) -> None:
    """Download what this machine lacks of some designs, and print their paths and credit."""
    if not (names or everything):
        raise InputError("name a design such as gsrc:n100, a family such as gsrc, or give --all")
    entries = _chosen([*(names or ()), *(ENTRIES if everything else ())])
    credited: set[str] = set()
    paths: dict[str, object] = {}
    for entry in entries:
        paths[entry.name] = store.fetch(entry.files, credited) / entry.variant
        for name, file in zip(entry.placement_names, entry.placements, strict=True):
            paths[f"{entry.name}/{name}"] = store.fetch([file], credited) / file
        for file in entry.files + entry.placements:
            store.give_credit(file, credited)
    if as_json:
        print_json({"designs": [_described(entry) for entry in entries]})
    else:
        print_fields(paths)


def _chosen(names: list[str]) -> list[CatalogueEntry]:
    """A file's name stands for its design."""
    found = ([file_of(name)[0]] if "/" in name else entries_named(name) for name in names)
    return list(dict.fromkeys(entry for entries in found for entry in entries))


def _described(entry: CatalogueEntry) -> dict[str, Any]:
    folder = store.folder_with(entry.files)
    published = [origins()[file] for file in entry.files]
    return {
        "name": entry.name,
        "about": entry.about,
        "path": folder and str(folder / entry.variant),
        "files": entry.files,
        "placements": [f"{entry.name}/{name}" for name in entry.placement_names],
        **{
            key: "; ".join(dict.fromkeys(getattr(origin, key) for origin in published))
            for key in ("credit", "licence", "repository")
        },
    }
