"""Runs the benchmarks of the build in build/."""

import json
import os
import re
import subprocess

from page import ROOT


def run(program: str, *arguments: str, driver: str | None = None) -> tuple[str, str]:
    # The page marks each figure as simulated or emulated, so the caller's driver must not count.
    environment = {name: value for name, value in os.environ.items() if name != "GANTRY_DRIVER"}
    if driver:
        environment["GANTRY_DRIVER"] = driver
    command = [str(ROOT / "build/bin" / program), *arguments]
    ended = subprocess.run(
        command, check=False, capture_output=True, text=True, env=environment, cwd=ROOT
    )
    if ended.returncode != 0:
        raise SystemExit(f"figures: {program} failed: {ended.stderr}")
    return ended.stdout, ended.stderr


def measure(case: str) -> dict[str, float]:
    """One run's figures, by key."""
    if case == "gpt2":
        _, report = run("gpt2", "--compare", "Once upon a time", driver="emulator")
        return {way: float(rate) for way, rate in re.findall(r"(\w+): +([0-9.]+) tokens/s", report)}
    if case == "containers":
        report, _ = run("gantry-bench-containers", "--benchmark_format=json")
        return {each["name"]: each["real_time"] for each in json.loads(report)["benchmarks"]}
    report, _ = run("gantry-bench", "--case", case, "--json")
    found = json.loads(report).items()
    return {key: float(value) for key, value in found if isinstance(value, int | float)}
