"""A quick check whose tests are counted. Each line of `cases` is a name, and + or -."""

SCRIPT = r"""
echo '<testsuite>' >report.xml
sed 's|\(.*\) +|<testcase name="\1"/>|; s|\(.*\) -|<testcase name="\1"><failure/></testcase>|' \
    cases >>report.xml
echo '</testsuite>' >>report.xml
"""

REPORTING_CHECK = {
    "check.sh": SCRIPT,
    "treadle.toml": '[checks.tests]\ncommand = "sh check.sh"\nfiles = ["report.xml"]\n',
    ".gitignore": "report.xml\n",
}
