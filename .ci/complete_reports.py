"""Write the matrix, bug reports and reproducers of each report directory from its results.

git ignores the bug reports, so the matrix names them without a link, which would be dead on GitHub.
"""

import sys
from pathlib import Path

from conformance.reporting.directory import write_report
from conformance.results.storage import pack_results, read_results

# To keep reports/ small. These hold old releases, or the same ones as another environment.
PACKED = ("tf25", "newest")

for directory in map(Path, sys.argv[1:]):
    write_report(read_results(directory), directory, link_bug_reports=False)
    if directory.name in PACKED:
        pack_results(directory)
