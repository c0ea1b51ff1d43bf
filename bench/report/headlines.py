"""The README's table, which repeats a few of the page's figures. Run alone, it checks that."""

import re

from page import ROOT, Page

README = ROOT / "README.md"
HEADING = "| Case | Compared with | Figure |\n|---|---|---|\n"


def readme_with(page: Page) -> str:
    def of(case: str, key: str = "ratio", digits: int = 2) -> str:
        return f"{page.cells[case, key].spread()[0]:.{digits}f}"

    def task(way: str) -> str:
        return of("peers", f"zero_cost_chain_{way}")

    by_hand = of("round-trip", "hand_written_ratio", 1)
    rows = [
        (
            "Launches per second",
            "A bare driver loop",
            f"{of('launch-rate')} times as many, with no allocation",
        ),
        (
            "One launch and `co_await`",
            "A launch and spinning sync",
            f"{of('round-trip')} times as long; a host function and `asio::post`, {by_hand}",
        ),
        (
            "An urgent request's p99 under load",
            "First come, first served",
            f"{of('priority', digits=3)} times as long",
        ),
        (
            "A loop of 100 kernels as a graph",
            "A bare `cuGraphLaunch`",
            f"{of('replay')} times as long; plain launches, {of('replay', 'plain_ratio', 1)}",
        ),
        (
            "Its own cost for a task in a chain",
            f"Taskflow, {task('taskflow')} µs; StarPU, {task('starpu')}",
            f"{task('gantry')} µs in one job; {task('gantry_jobs')} as a job each",
        ),
    ]
    table = HEADING + "".join(f"| {' | '.join(row)} |\n" for row in rows)
    text = README.read_text(encoding="utf-8")
    text, found = re.subn(re.escape(HEADING) + r"(\|.*\n)*", lambda _: table, text)
    if found != 1:
        raise SystemExit("figures: the README has no table of figures")
    return text


if __name__ == "__main__":
    if readme_with(Page()) != README.read_text(encoding="utf-8"):
        raise SystemExit(
            "The README's figures are not docs/performance.md's: run scripts/figures --draw"
        )
