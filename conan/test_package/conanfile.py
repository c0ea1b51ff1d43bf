"""Builds and runs tests/consumer against the package."""

from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout


class GantryTest(ConanFile):  # type: ignore[misc]  # Conan has no type hints.
    settings = "os", "arch", "compiler", "build_type"

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def build_requirements(self) -> None:
        self.tool_requires("cmake/[>=3.25]")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        CMakeDeps(self).generate()
        CMakeToolchain(self).generate()

    def build(self) -> None:
        with_asio = self.dependencies["gantry"].options.with_asio
        cmake = CMake(self)
        cmake.configure(
            build_script_folder="../../tests/" + ("consumer" if with_asio else "packaging/waits")
        )
        cmake.build()

    def test(self) -> None:
        if can_run(self):
            self.run(f'"{Path(self.build_folder, "consumer")}"', env="conanrun")
