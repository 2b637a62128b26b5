"""Helpers for the tests of readers, commands and model files."""

import json
import random

import pnsvm

MUTATION_TOKENS = [b"", b"9" * 25, b"\xff", b"null", b"[]", *(bytes([byte]) for byte in b',;:\n" -e.#{0')]


def read_content(tmp_path, name, content, **options):
    """Write text or bytes to a file of this name, and return its Dataset."""
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return pnsvm.read_data(tmp_path / name, **options)


def run_fit(cli, *arguments):
    """Run `pnsvm fit -o model --json`, and return its parsed output."""
    status, stdout, stderr = cli("fit", *arguments, "-o", "model", "--json")
    assert status == 0, stderr
    return json.loads(stdout)


def generate_mutations(content, count, seed=0):
    """Yield `count` copies of the bytes, each with one to four random edits."""
    generator = random.Random(seed)
    for _ in range(count):
        mutated = bytearray(content)
        for _ in range(generator.randint(1, 4)):
            start = generator.randrange(len(mutated) + 1)
            mutated[start : start + generator.choice([0, 1, 1, 3, 30])] = generator.choice(MUTATION_TOKENS)
        yield bytes(mutated)
