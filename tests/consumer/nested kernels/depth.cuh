#pragma once

constexpr unsigned tree_depth = 2;
