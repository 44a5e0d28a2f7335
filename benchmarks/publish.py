"""Measures the figures in the docs again, and writes them there.

python benchmarks/publish.py [--data DATA] [WORD...]

A block of figures in docs/ starts with a comment that holds its command. Commands that name $DATA need the
reference data. Given words, only the commands that hold one are run.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from dask.system import cpu_count

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"<!-- figures: (?P<command>.+?) -->\n(?P<figures>.*?)<!-- end -->", re.S)
INT8_INSTRUCTIONS = {"amx_int8": "AMX", "avx512_vnni": "AVX-512 VNNI", "avx_vnni": "AVX VNNI", "avx2": "AVX2"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    failed = []
    for page in sorted((ROOT / "docs").glob("*.md")):
        for command, _ in BLOCK.findall(page.read_text(encoding="utf-8")):
            if "$DATA" in command and not arguments.data:
                continue
            if any(word in command for word in arguments.words or [""]):
                try:
                    rewrite(page, command, measure(command, arguments.data))
                except subprocess.CalledProcessError:
                    failed.append(command)
    sys.exit("\n".join(["These failed, and their figures are unchanged:", *failed]) if failed else 0)


def measure(command: str, data: Path | None) -> str:
    print(command, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = os.environ | {"DATA": str((data or ROOT).resolve()), "SCRATCH": scratch, "PATH": path}
        figures = subprocess.check_output(command, shell=True, cwd=ROOT, env=variables, text=True)
    print(figures, flush=True)
    return f"\n{figures.strip()}\n\n<sub>{hardware()}</sub>\n"


def rewrite(page: Path, command: str, figures: str) -> None:
    def replaced(block: re.Match) -> str:
        return (
            f"<!-- figures: {command} -->\n{figures}<!-- end -->" if block["command"] == command else block[0]
        )

    page.write_text(BLOCK.sub(replaced, page.read_text(encoding="utf-8")), encoding="utf-8")


def hardware() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    flags = facts.get("flags", "").split()
    best = [f" with {name}" for flag, name in INT8_INSTRUCTIONS.items() if flag in flags][:1]
    return f"{facts.get('model name', os.uname().machine)}{''.join(best)}; cores used: {cpu_count()}."


if __name__ == "__main__":
    main()
