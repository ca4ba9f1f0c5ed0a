"""The `vectors` command, which writes test vectors as one JSON document."""

from argparse import Namespace
from functools import partial

from ..artifacts.files import has_format, validate_replaceable, write_text_atomically
from ..vectors.build import build_document
from ..vectors.document import format_document


def main(args: Namespace) -> int:
    validate_replaceable(args.file, "file of test vectors", partial(has_format, "vectors"))
    document = build_document(args.seed)
    write_text_atomically(args.file, format_document(document))
    tests = [test for group in document.groups for test in group.tests]
    query_count = sum(len(test.queries) for test in tests)
    counts = f"{len(document.groups)} groups, {len(tests)} models, {query_count} queries"
    print(f"wrote {args.file}: {counts} (seed {args.seed})")
    return 0
