"""The lanewise command, as people use it."""

import json
import os
import re

import pytest
from builds import (
    LANEWISE,
    NATIVE,
    host_tiers,
    on_each_machine,
    program_on,
    run,
    run_json,
    tiers_on,
)

BRIEF = ["--rounds", "3"]
CLEAN = "suite,m,n,k\nsmall,2,30,4\nzwölf,5,6,7\n"
LISTED = "dense/small/2x30x4 x1\ndense/zwölf/5x6x7 x1\n"


def list_csv(tmp_path, contents, status=0):
    path = tmp_path / "shapes.csv"
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return run(LANEWISE, "bench", "--list", path, status=status)


def test_the_environment_sets_the_defaults():
    info = run_json(
        LANEWISE, "info", "--json", env={"LANEWISE_ISA": "portable", "LANEWISE_THREADS": "3"}
    )
    assert (info["isa"], info["threads"]) == ("portable", 3)
    for name, value in [("LANEWISE_ISA", "avx3"), ("LANEWISE_THREADS", "2x")]:
        assert f'{name} is "{value}"' in run(LANEWISE, "info", env={name: value}, status=2).stderr


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\nMy shapes, March;;;\n\n" + CLEAN.replace(",", ";").replace("\nzw", "\n;;;\nzw"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        ("\ufeffsuite,m,n,k,notes\nsmall,2,30,4,\ud83d\nzwölf,5,6,7,\n").encode(
            "utf-16-be", "surrogatepass"
        ),
        CLEAN.replace(",2,", ",\xa02\xa0,").replace("k\n", "k,€ “cost”\n").encode("cp1252"),
        'K, N ,Notes,M,SUITE\n4,30,"a, ""b""\nc",2,small\n"7",6.0,,5E+00,"zwölf"',
    ],
    ids=[
        "clean",
        "bom-crlf",
        "ansi-cr",
        "utf16-tabs",
        "title-semicolons",
        "utf16-be-unmarked",
        "utf16-le-unmarked",
        "half-a-pair",
        "ansi-spaces",
        "reordered",
    ],
)
def test_a_spreadsheets_csv_reads_like_a_clean_one(tmp_path, contents):
    assert list_csv(tmp_path, contents).stdout == LISTED


@pytest.mark.parametrize(
    "contents",
    [
        'm,n,k\n1,"3,072",4\n',
        'm,n,k\n1,"3,072.00",4\n',
        "m,n,k\n1,3\xa0072,4\n",
        "m,n,k\n1,3\xa0072,4\n".encode("cp1252"),
        "m;n;k\n1;3\u202f072,00;4\n",
        "m;n;k\n1;3.072;4\n",
        "m;n;k\n1;3'072;4\n",
        "m\tn\tk\n1\t3,072\t4\n",
        '# Sizes: m, n, k, "as measured\nm,n,k\n#7,8,9\n  # m, n, k\n1,3072,4\n"# a, b",,\n',
        "# m,n,k\n1,3072,4\n",
        "# m,n,k\n#k,n,m\n#TODO!\n#####\n1,3072,4\n",
        "#,m,n,k\n1,1,3072,4\n",
        "Shapes by m, n, k\nm,n,k\n1,3072,4\n",
        "Shapes by suite, m, n, k\n\nMarch\nm;n;k\n1;3072;4\n",
    ],
)
def test_thousands_comments_and_titles(tmp_path, contents):
    assert list_csv(tmp_path, contents).stdout.endswith("/1x3072x4 x1\n")
    assert list_csv(tmp_path, contents).stdout.count("\n") == 1


@pytest.mark.parametrize("row", ['"1,024","3,072","4,096"', "1024.0,3072.0,4096.0"])
def test_two_files_joined_lose_no_row(tmp_path, row):
    listed = list_csv(tmp_path, f"m,n,k\n{row}\nm,n,k\n8,8,8\n").stdout
    assert "1024x3072x4096 " in listed and "8x8x8 " in listed


def test_a_thousand_is_read_only_where_its_mark_is_clear(tmp_path):
    assert "1000x2x3 " in list_csv(tmp_path, 'm,n,k\n"1,000",2,3\n').stdout
    assert 'm is "1,000"' in list_csv(tmp_path, "m;n;k\n1,000;2;3\n", status=2).stderr


def test_the_cpu_time_is_the_calls(tmp_path):
    run(LANEWISE, "bench", "--dense", "4x32x32", *BRIEF, "--json", tmp_path / "a.json")
    entries = json.loads((tmp_path / "a.json").read_text())["benchmarks"]
    medians = [entry for entry in entries if entry["aggregate_name"] == "median"]
    assert medians
    for entry in medians:
        assert 0 < entry["cpu_time"] <= entry["real_time"] * 1.001


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("m,n,k\n1,2,3\n\n4,five,6\n", 'line 4, column 2: n is "five"'),
        ("m,n,k\n1,2\n", "line 2, column 3: k is empty"),
        ("m,n,k\n0,2,3\n", 'line 2, column 1: m is "0"'),
        ("m;n;k\n1.000;2;3\n", 'line 2, column 1: m is "1.000"'),
        ("m,n,k\n1,024,2,3\n", 'line 2, column 4: "3" is beyond the header'),
        ("m,n,k\n3.072,2,3\n", 'line 2, column 1: m is "3.072"'),
        ('m,n,k\n"30,72",2,3\n', 'line 2, column 1: m is "30,72"'),
        ("m,n,k\n1,2,3\n#REF!,2,3\n", 'line 3, column 1: m is "#REF!"'),
        ("m,n,k\n1,2,3\n#####,2,3\n", 'line 3, column 1: m is "#####"'),
        ("m,n,k,m\n1,2,3,4\n", "line 1, column 4: m is named twice"),
        ("m,n\n1,2\n", "line 2: there is no k"),
        ('m,n,k\n1,2,"3\n', "line 2: a quote is never closed"),
        ("m,n,k\n900000000,900000000,900000000\n", "GB of memory"),
        ("suite,m,n,k\na,1,2,3\nTotal,1,2,3\n", "line 3: a row of totals"),
        ("m,n,k\n", "no shapes"),
        ("", "no line names the columns"),
    ],
)
def test_a_bad_csv_is_refused_with_its_place(tmp_path, contents, message):
    assert message in list_csv(tmp_path, contents, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet51"], "the suites are"),
        (["missing.csv"], "cannot read missing.csv"),
        (["--dense", "4x4"], "write MxNxK"),
        (["--shape", "hight=3"], "hight=3"),
        (["--isa", "sve"], "available: portable"),
        (["--filter", "("], "not a regular expression"),
        (["--filter", "nothing"], "matches no shape"),
        (["dense", "--backward"], "it is for f32 convolutions"),
        (["vgg16", "--batch", "65536"], "--batch: 224x224"),
        (["--cpus", "999"], "--cpus 999"),
        (["--html", "/no/such/page.html"], "cannot write /no/such/page.html"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    assert message in run(LANEWISE, "bench", *arguments, status=2).stderr


def test_the_built_in_suites_can_be_filtered():
    listed = run(LANEWISE, "bench", "--list", "resnet50", "--filter", "7x7 512>512").stdout
    assert listed == "conv/resnet50/7x7 512>512 k3x3 p1 x2\n"


def test_backward_passes_are_timed_at_the_batch_that_is_asked_for():
    arguments = ["dcgan", "--backward", "--batch=2", "--filter=1>64", "--isa=portable", "--json=-"]
    row = run_json(LANEWISE, "bench", *arguments)["benchmarks"][0]
    assert row["name"].startswith("backward/dcgan/28x28 1>64 k5x5 s2 p1 to 2x2 batch 2/")
    assert row["flops"] == 2 * 2 * (2 * 14 * 14) * 25 * 64


def test_plans_say_how_busy_many_threads_would_be(tmp_path):
    shapes = ["--dense", "1x4x4", "--dense", "4096x1024x1024"]
    path = tmp_path / "plans.json"
    table = run(LANEWISE, "bench", *shapes, "--plan", "--threads", "64", "--json", path).stdout
    tiny, large = json.loads(path.read_text())["plans"]
    assert (tiny["threads"], tiny["units"], tiny["busy"]) == (1, 1, 1 / 64)
    assert large["threads"] == 64
    assert 0.8 < large["busy"] <= 1
    assert re.search(r"1x4x4 .* 2%", table)


def test_the_table_names_each_tier_once():
    cpu = min(os.sched_getaffinity(0))
    table = run(LANEWISE, "bench", *BRIEF, "--matmul", "8x9x10", "--cpus", cpu).stdout
    rows = re.findall(
        r"8x9x10 +([\w=]+) +tile\S* +[\d.]+ [nu]s +[\d.]+ +[\d.]+% +\d+% (?:cpu|mem)", table
    )
    assert "=".join(rows).split("=") == host_tiers()


@on_each_machine
def test_tiers_that_share_a_kernel_are_timed_once_unless_they_are_named(is_emulated):
    def tiers(*arguments):
        command = [*program_on(is_emulated, "cli/lanewise"), "bench", *BRIEF, "--dense", "2x3x4"]
        return re.findall(r"2x3x4 +(\S+)", run(*command, *arguments).stdout)

    every = tiers("--isa", ",".join(tiers_on(is_emulated)))
    assert set(every) == tiers_on(is_emulated)
    assert tiers("--format", "int8") == every
    assert tiers() == re.sub(r" (?=\w+vnni|neon\w)", "=", " ".join(every)).split()


def write_run(path, rows):
    """The least that a run's JSON has ever had, with a row for each tier and its counters."""
    figures = dict.fromkeys(["count", "flops", "bytes", "peak", "bandwidth", "roofline"], 1)
    entries = [
        {"run_name": f"dense/s/2x3x4/{tier}", "aggregate_name": "median", **figures, **counters}
        for tier, counters in rows.items()
    ]
    context = dict.fromkeys(["lanewise", "cpu", "threads", "date"], "1")
    path.write_text(json.dumps({"context": context, "benchmarks": entries}))
    return path


def test_compare_pairs_a_shared_row_with_each_of_its_tiers(tmp_path):
    apart = {"avx512": {"real_time": 20}, "avx512vnni": {"real_time": 30}}
    old = write_run(tmp_path / "old.json", apart)
    new = write_run(tmp_path / "new.json", {"avx512vnni": {"real_time": 10, "also avx512": 1}})
    table = run(LANEWISE, "compare", old, new).stdout
    assert table.endswith("\n  avx512: 2.00x\n  avx512vnni: 3.00x\n") and "untrusted" not in table
    assert "  avx512=avx512vnni: 1.00x" in run(LANEWISE, "compare", new, new).stdout
    arm = write_run(tmp_path / "arm.json", {"neondot": {"real_time": 5, "doubt busy": 1}})
    table = run(LANEWISE, "compare", new, arm).stdout
    assert "avx512vnni / neondot: 2.00x" in table and "! busy" in table and "Warning" in table


def test_every_report_says_when_the_cpu_was_taken(tmp_path):
    # Eight threads on one CPU wait for each other, however fast or idle the host is.
    crowded = ["--threads", "8", "--cpus", min(os.sched_getaffinity(0)), "--isa", "portable"]
    command = [LANEWISE, "bench", *BRIEF, "--dense", "2x3x4", *crowded]
    warning = "Warning: the figures of 1 of 1 rows cannot be trusted.\n  busy: "
    table = run(*command, "--html", tmp_path / "a.html").stdout
    for text in [table, (tmp_path / "a.html").read_text()]:
        assert warning in text and "! busy" in text
    result = run(*command, "--json", "-")
    assert warning in result.stderr
    entries = json.loads(result.stdout)["benchmarks"]
    (median,) = (entry for entry in entries if entry["aggregate_name"] == "median")
    assert (median["untrusted"], median["doubt busy"], median["repeated_rounds"]) == (1, 1, 3)


def test_names_stay_text_in_every_report(tmp_path):
    name = "<script>a/b</script> & 'c' \\ %s"
    shapes, page, report = (tmp_path / each for each in ("a.csv", "a.html", "a.json"))
    shapes.write_text(f"suite,m,n,k\n{name}\x1b,2,3,4\n")
    table = run(LANEWISE, "bench", *BRIEF, shapes, "--html", page, "--json", report).stdout
    assert name in table and "\x1b" not in table
    html = page.read_text()
    assert "<script" not in html and "&#60;script&#62;a/b" in html and "<svg" in html
    assert "http" not in html
    assert name in run(LANEWISE, "compare", report, report).stdout


def test_compare_gives_the_ratio_of_times(tmp_path):
    report = run_json(
        LANEWISE, "bench", *BRIEF, "--dense", "2x3x4", "--threads", "2", "--json", "-"
    )
    (tmp_path / "a.json").write_text(json.dumps(report))
    for entry in report["benchmarks"]:
        entry["real_time"] /= 4
    (tmp_path / "b.json").write_text(json.dumps(report))
    (tmp_path / "c.json").write_text("{}")
    assert "portable: 4.00x" in run(LANEWISE, "compare", "a.json", "b.json", cwd=tmp_path).stdout
    error = run(LANEWISE, "compare", "a.json", "c.json", cwd=tmp_path, status=2).stderr
    assert "c.json is not the JSON of lanewise bench" in error


def test_the_systems_peers_run_and_are_named():
    shapes = ["--matmul", "1x20x30", "--dense", "4x20x30", "--shape", "function=tanh,elements=64"]
    conv = "height=6,width=6,in_channels=4,out_channels=4,kernel_h=3,kernel_w=3"
    report = run_json(
        NATIVE / "cli/lanewise-peers", *BRIEF, *shapes, "--shape", conv, "--json", "-"
    )
    for peer in ["OpenBLAS", "oneDNN", "xsimd"]:
        assert re.match(r"\d+\.\d+", report["context"][f"peer {peer}"])
    expected = {"matmul": "OpenBLAS", "dense": "oneDNN", "conv": "oneDNN", "activation": "xsimd"}
    medians = [entry for entry in report["benchmarks"] if entry["aggregate_name"] == "median"]
    assert {entry["name"].split("/")[0] for entry in medians} == expected.keys()
    assert all(entry[f"versus {expected[entry['name'].split('/')[0]]}"] > 0 for entry in medians)
