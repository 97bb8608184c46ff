#pragma once

#include <set>
#include <string>

#include "target/target.hpp"

namespace memwalk::hotspot {

// The JDK's own classes, and some objects, are mapped from a class data archive, classes.jsa. It is
// no module, so a target's image has only the pages of it that were written.
struct ImageWithArchives {
  Image image;
  std::set<std::string> missingFiles;  // not there, or not the file that the JVM mapped
};

ImageWithArchives addClassArchives(const Target& target, Range javaHeap);

}  // namespace memwalk::hotspot
