#pragma once

// All of Gantry but the headers that need another library: asio.hpp, fiber.hpp and tbb.hpp.

#include <gantry/buffer.hpp>
#include <gantry/device.hpp>
#include <gantry/error.hpp>
#include <gantry/executor.hpp>
#include <gantry/fan_out.hpp>
#include <gantry/future.hpp>
#include <gantry/graph.hpp>
#include <gantry/job.hpp>
#include <gantry/kernel.hpp>
#include <gantry/options.hpp>
#include <gantry/pinned.hpp>
#include <gantry/program.hpp>
#include <gantry/shape.hpp>
#include <gantry/stats.hpp>
#include <gantry/when.hpp>
