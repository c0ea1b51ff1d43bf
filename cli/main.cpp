#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <exception>
#include <iostream>

#include "cli/info.hpp"

int main(int argc, char** argv) try {
  using gantry::cli::format;
  CLI::App app{"Gantry: asynchronous GPU job scheduling", "gantry"};
  app.set_version_flag("--version", GANTRY_VERSION);
  app.require_subcommand(1);

  bool json = false;
  CLI::App* info = app.add_subcommand("info", "Show the driver, its devices and their limits");
  info->add_flag("--json", json, "Print one JSON object");
  info->callback([&] { gantry::cli::print_info(std::cout, json ? format::json : format::text); });

  CLI11_PARSE(app, argc, argv);
  return std::cout.flush() ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "gantry: " << failure.what() << "\n";
  return 1;
}
