"""Run the code blocks of the README and the manual in a temporary directory.

`console` blocks run line by line, and a page's `python` blocks run as one program. A block that follows
"Write `PATH`:" is written to that path. The `sh` blocks install or test the project, which .ci/run does itself.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CODE_BLOCK_PATTERN = re.compile(r"(?:Write\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)

with tempfile.TemporaryDirectory() as temporary_directory:
    shutil.copytree(ROOT / "examples", Path(temporary_directory, "examples"))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        program = ""
        for path, language, body in CODE_BLOCK_PATTERN.findall(page.read_text()):
            if path:
                if body != (ROOT / "examples" / path).read_text():
                    sys.exit(f"{page.name} differs from examples/{path}")
                Path(temporary_directory, path).write_text(body)
            elif language == "python":
                program += body
            elif language == "console":
                for command in re.findall(r"^\$ (.*)", body, re.MULTILINE):
                    print(f"{page.name}: {command}", flush=True)
                    subprocess.run(command, shell=True, cwd=temporary_directory, check=True, stdout=subprocess.DEVNULL)
        if program:
            print(f"{page.name}: Python blocks", flush=True)
            subprocess.run(
                [sys.executable, "-c", program], cwd=temporary_directory, check=True, stdout=subprocess.DEVNULL
            )
