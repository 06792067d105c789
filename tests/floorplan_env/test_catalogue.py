"""Designs by name. Every download here is from a server that the test starts on this machine."""

import csv
import hashlib
import lzma
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest

import floorplan_env as fe
from floorplan_env.catalogue import download
from floorplan_env.catalogue.entries import ENTRIES, SERIES, KnownCounts
from floorplan_env.catalogue.origins import origins
from floorplan_env.errors import InputError
from support.placement_sets import SMALL_SET

FILES = ENTRIES["gsrc:n10"].files
NETS = "gsrc/hard/n10.nets"


@pytest.fixture
def published(samples, monkeypatch):
    """`gsrc:n10` is our own small sample, and this machine has none of it."""
    contents = {
        f: (samples / "bookshelf/tiny").with_suffix(Path(f).suffix).read_bytes() for f in FILES
    }
    for file, content in contents.items():
        digest = hashlib.sha256(content).hexdigest()
        monkeypatch.setitem(origins(), file, origins()[file]._replace(checksum=digest))
    monkeypatch.delenv("FLOORPLAN_DATA", raising=False)
    return contents


@pytest.fixture
def mirror(published, tmp_path, monkeypatch):
    """It serves `published`, with the `faults` that a test sets."""
    state = SimpleNamespace(faults={}, asked=[], cache=tmp_path / "cache" / "data")
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(file := self.path.removeprefix("/files/"))
            content, fault = published[file], state.faults.get(file)
            if fault == "silent":
                ended.wait()
                return
            self.send_response(404 if fault == "absent" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"wrong": content[::-1], "cut": content[:20]}.get(fault, content))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.host = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("FLOORPLAN_MIRROR", f"http://{state.host}/files/")
        monkeypatch.setenv("FLOORPLAN_CACHE", str(state.cache.parent))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        ended.set()
        server.shutdown()


@pytest.fixture
def local(data, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))
    return data


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def fill(folder, contents):
    for file, content in contents.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)


def test_a_design_is_downloaded_once_with_its_credit(mirror, published, capsys):
    design = fe.load_design("gsrc:n10")
    out, err = capsys.readouterr()
    assert (out, err.count("Credit: "), err.count("Downloading ")) == ("", 1, 3)
    assert held(mirror.cache) == published
    assert fe.load_design("GSRC:N10") == design == fe.load_design(mirror.cache / FILES[0])
    assert (mirror.asked, capsys.readouterr().err) == (list(FILES), "")


@pytest.fixture
def adaptec2(published, monkeypatch):
    """It is our small set, packed with xz. Gives a way to set its known counts."""
    for file in ENTRIES["ispd05:adaptec2"].files:
        published[file] = lzma.compress(SMALL_SET[file.split(".")[1]].encode())
        digest = hashlib.sha256(published[file]).hexdigest()
        monkeypatch.setitem(origins(), file, origins()[file]._replace(checksum=digest))

    def known(*counts):
        for name in ("ispd05:adaptec2", "maskplace:adaptec2"):
            monkeypatch.setitem(ENTRIES, name, ENTRIES[name]._replace(counts=KnownCounts(*counts)))

    return known


def test_a_contests_set_is_downloaded_and_reduced(mirror, adaptec2, printed):
    adaptec2(6, 3, 3, 2)
    reduced = printed("info maskplace:adaptec2 --json")
    assert (reduced["name"], reduced["view"], reduced["pitch"]) == ("adaptec2", "maskplace", 2)
    assert printed("info ispd05:adaptec2 --view maskplace --json") == reduced
    assert printed("info maskplace:adaptec2 --view maskplace:448 --json")["pitch"] == 1
    assert printed("info ispd05:adaptec2 --json")["view"] == "clustered"
    assert mirror.asked == list(ENTRIES["ispd05:adaptec2"].files)


def test_a_set_is_held_to_its_known_counts(mirror, adaptec2):
    with pytest.raises(InputError, match=r"has 3 macros in place of 566.*adaptec2\.nodes\.xz"):
        fe.load_design("maskplace:adaptec2")
    with pytest.warns(fe.FloorplanWarning, match="6 nodes in place of 255,023 and 3 nets in place"):
        fe.load_design("ispd05:adaptec2", view="macros")
    adaptec2(6, 3, 3, 1)
    with pytest.raises(InputError, match="has 2 nets between macros in place of 1"):
        fe.load_design("maskplace:adaptec2")


def test_a_packed_file_is_copied_to_the_cache_as_it_is(
    mirror, published, adaptec2, tmp_path, monkeypatch
):
    first, *others = ENTRIES["ispd05:adaptec2"].files
    monkeypatch.setenv("FLOORPLAN_DATA", str(tmp_path / "own"))
    fill(tmp_path / "own", {first: published[first]})
    adaptec2()
    fe.load_design("maskplace:adaptec2")
    assert (mirror.asked, held(mirror.cache)[first]) == (others, published[first])


def test_files_in_git_lfs_have_their_own_address():
    address = origins()[ENTRIES["iccad04:ibm01"].variant].address
    assert address.startswith("https://media.githubusercontent.com/media/Coloquinte/")
    assert origins()[NETS].address.startswith("https://raw.githubusercontent.com/")


def test_a_file_may_be_known_by_its_id_in_git(call, mirror, published, monkeypatch):
    hello = "ce013625030ba8dba906f756967f9e9ca394464a"  # echo hello | git hash-object --stdin
    files = ENTRIES["floorset:120"].files
    for file in files:
        published[file] = b"hello\n"
        monkeypatch.setitem(origins(), file, origins()[file]._replace(checksum=hello))
    mirror.faults[files[0]] = "wrong"
    assert "does not have the published checksum" in call("data fetch floorset:120")[2]
    mirror.faults.clear()
    assert call("data fetch floorset:120")[0] == 0
    assert held(mirror.cache) == dict.fromkeys(files, b"hello\n")


def test_the_whole_list_has_one_row_for_a_series(local, printed):
    (row,) = [line for line in printed("data list").splitlines() if "floorset" in line]
    assert row.startswith("floorset:21 to 120")
    assert "11 of 100" in row
    assert printed("data list floorset").count("floorset:") == 100


def test_a_terminal_gets_a_progress_bar(mirror, published, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fe.load_design("gsrc:n10")
    assert "{0}/{0} bytes".format(len(published[NETS])) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong", "does not have the published checksum"),
        ("cut", "connection was cut"),
        ("absent", "status 404"),
        ("silent", "did not answer"),
    ],
)
def test_a_failed_download_leaves_nothing_and_a_second_try_goes_on(
    call, mirror, published, monkeypatch, fault, message
):
    monkeypatch.setattr(download, "TIMEOUT", 1.0)
    mirror.faults[NETS] = fault
    status, out, err = call("data fetch gsrc:n10 --json")
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith(f"error: http://{mirror.host}/files/{NETS}: ")
    assert message in err
    assert list(held(mirror.cache)) == [FILES[0]]
    mirror.faults.clear()
    assert call("data fetch gsrc:n10")[0] == 0
    assert (held(mirror.cache), mirror.asked.count(FILES[0])) == (published, 1)


def test_a_download_past_the_limit_is_stopped(mirror, monkeypatch):
    monkeypatch.setattr(download, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="thrown away"):
        fe.load_design("gsrc:n10")
    assert held(mirror.cache) == {}


def test_a_mirrors_password_is_never_shown(call, mirror, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_MIRROR", f"http://me:sesame@{mirror.host}/files")
    mirror.faults[NETS] = "absent"
    status, _, err = call("info gsrc:n10")
    assert (status, mirror.host in err, "sesame" in err) == (2, True, False)


def test_a_damaged_cache_is_fetched_again(mirror, published):
    fill(mirror.cache, published | {NETS: b"spoilt"})
    fe.load_design("gsrc:n10")
    assert (mirror.asked, held(mirror.cache)) == ([NETS], published)


def test_the_data_folder_comes_first_and_is_never_written(mirror, published, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(own := tmp_path / "own"))
    fill(own, published)
    design = fe.load_design("gsrc:n10")
    fill(own, {NETS: published[NETS] + b"\n# mine\n"})
    with pytest.warns(fe.FloorplanWarning, match="n10.nets: differs from the published"):
        assert fe.load_design("gsrc:n10") == design
    assert mirror.asked == []
    (own / NETS).unlink()
    assert fe.load_design("gsrc:n10") == design
    assert (mirror.asked, len(held(own))) == ([NETS], 2)


def test_list_downloads_nothing_and_fetch_prints_the_path(printed, mirror):
    (before,) = printed("data list gsrc:n10 --json")["designs"]
    assert (before["path"], mirror.asked, "GSRC" in before["credit"]) == (None, [], True)
    assert printed("data fetch gsrc:n10").split() == ["gsrc:n10", str(mirror.cache / FILES[0])]
    rows = {line.split()[0]: line for line in printed("data list gsrc").splitlines()[2:]}
    assert list(rows) == [name for name in ENTRIES if name.startswith("gsrc:")]
    assert [name for name, line in rows.items() if "cache" in line] == ["gsrc:n10"]


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("info gsrc:n1000", {}, "did you mean 'gsrc:n100'"),
        ("data fetch n100", {}, "did you mean 'gsrc:n100'"),
        ("data fetch gsrc:n10 gsrc:none", {}, "floorplan data list"),
        ("data fetch", {}, "or give --all"),
        ("score easy ct:ariane133/legal.plc", {}, "choose from netlist.pb.txt.gz, initial.plc"),
        ("info gsrc:n10", {"FLOORPLAN_MIRROR": "off"}, "forbids downloads"),
        ("info gsrc:n10", {"FLOORPLAN_MIRROR": "some/folder"}, "goes in FLOORPLAN_DATA"),
        ("info gsrc:n10", {"FLOORPLAN_CACHE": __file__}, "set FLOORPLAN_CACHE"),
    ],
)
def test_bad_input_asks_for_nothing(call, mirror, monkeypatch, arguments, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    status, _, err = call(arguments)
    assert (status, err.count("\n"), mirror.asked) == (2, 1, [])
    assert message in err


def test_the_origins_are_those_of_the_data_folder(data):
    with (data / "SOURCES.tsv").open(newline="") as stream:
        rows = {row["path"]: row for row in csv.DictReader(stream, delimiter="\t")}
    with (data / "ELSEWHERE.tsv").open(newline="") as stream:
        elsewhere = {row["path_in_repo"]: row for row in csv.DictReader(stream, delimiter="\t")}
    by_git_id = [file for file, origin in origins().items() if len(origin.checksum) == 40]
    assert [Path(file).name for file in by_git_id] == ["litedata_1.pth"] * 19
    for file in origins().keys() - by_git_id:
        origin = origins()[file]
        row = rows.get(file) or elsewhere[origin.within]
        columns = ("sha256", "github_repo", "commit", "path_in_repo")
        assert origin[:4] == tuple(row[column] for column in columns)
        assert origin.in_lfs == (row.get("in_git_lfs") == "yes")
    named = {file for entry in ENTRIES.values() for file in entry.files + entry.placements}
    assert named == set(origins())
    covered = tuple({file.partition("/")[0] + "/" for file in named})
    left_out = {file for file in rows.keys() - named if file.startswith(covered)}
    assert {f for f in left_out if "/openram/" not in f and not f.endswith(".lib")} == {
        f"bookshelf/hbplus/{name}/{name}_capo.aux" for name in ("ibm01", "ibm02")
    } | {"floorset/others-solutions/TCG.json"}


@pytest.mark.parametrize("name", [name for name in ENTRIES if name.split(":")[0] not in SERIES])
def test_every_design_loads_from_its_own_files_alone(data, tmp_path, monkeypatch, name):
    entry = ENTRIES[name]
    fill(tmp_path, {file: (data / file).read_bytes() for file in entry.files + entry.placements})
    monkeypatch.setenv("FLOORPLAN_DATA", str(tmp_path))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.FloorplanWarning)  # published files have their quirks
        design = fe.load_design(entry.name, view="macros")
        for file in entry.placement_names:
            placement = fe.load_placement(f"{name}/{file}", design)
            assert len(placement.macros) == len(design.macros)
    assert design.view == "macros"


def test_a_name_serves_wherever_a_design_does(local, call, printed):
    assert printed("info gsrc:n100 --json") == printed(f"info {local}/gsrc/hard/n100.blocks --json")
    with gym.make("Floorplan/Design-v0", design="mcnc:ami33") as env:
        assert len(env.unwrapped.design.macros) == 33
    said = call("score gsrc:n100 gsrc:n100/n100.pl")[1]
    assert "395,719" in said
    assert "gsrc/hard/n100.blocks, on a die of 800 x 800" in said


@pytest.mark.filterwarnings("ignore:.*NumPins")  # ibm01's header miscounts its pins
@pytest.mark.parametrize("name", ["ibm01", "ariane133"])
def test_a_reduced_design_is_the_one_on_which_peers_were_measured(local, printed, name):
    file = local / "peers" / f"{name}-macros.json"
    design = fe.load_design(f"reduced:{name}")
    measured = fe.load_design(file)
    assert (design.die, design.macros, design.nets) == (
        measured.die,
        measured.macros,
        measured.nets,
    )
    renamed = printed(f"info {file} --json") | {"name": f"{name}-reduced"}
    assert printed(f"info reduced:{name} --json") == renamed


def test_adaptec1_is_read_without_the_nets_that_it_lacks(local):
    with pytest.warns(fe.FloorplanWarning, match="the design has no nets"):
        design = fe.load_design("ispd:adaptec1", view="macros")
    assert (design.name, len(design.macros)) == ("adaptec1", 543)


def test_a_published_placement_is_not_overwritten(call, data, tmp_path, monkeypatch):
    entry = ENTRIES["ct:ariane133"]
    fill(tmp_path, {file: (data / file).read_bytes() for file in entry.files + entry.placements})
    monkeypatch.setenv("FLOORPLAN_DATA", str(tmp_path))
    status, _, err = call(f"place ct:ariane133 --agent greedy --out {entry.placements[0]}")
    assert (status, "a file of the design itself" in err) == (2, True)


def test_a_catalogues_file_is_not_overwritten(call, mirror, published):
    status, _, err = call(f"place gsrc:n10 --out {mirror.cache}/gsrc/hard/n10.pl")
    assert (status, "a file of the design itself" in err) == (2, True)
    assert held(mirror.cache) == published
