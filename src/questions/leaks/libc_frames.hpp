#pragma once

#include "base/frame.hpp"

namespace memwalk {

bool isOfLoader(const Frame& frame);
bool isOfLibcOrLoader(const Frame& frame);

// What the aliases of a function of glibc have in common: fopen, for _IO_new_fopen and fopen64.
std::string_view libcStem(std::string_view symbol);

}  // namespace memwalk
