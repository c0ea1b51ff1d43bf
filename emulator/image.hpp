#pragma once

#include <string_view>

namespace gantry::emulator {

/// The bytes of an image that is given only by its address. A cubin is cut short after its magic.
std::string_view measure_image(const void* image);

/// The PTX in an image: all of a text, or the best entry of a fatbin. Needs no lock.
std::string_view ptx_of(std::string_view image);

}  // namespace gantry::emulator
