#pragma once

#include <array>
#include <string>

#include "target/image.hpp"

namespace memwalk {

// The longest name of a class or a field that is read from a target.
using NameBytes = std::array<std::byte, 1024>;

// Empty unless `bytes` begin with a C string that ends among them and has no control character.
std::string nameIn(const NameBytes& bytes);
std::string nameAt(const Image& image, Address address);

}  // namespace memwalk
