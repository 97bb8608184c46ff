#pragma once

#include "heap/hotspot/classes.hpp"
#include "heap/object_model.hpp"

// What is known of the JDK's own classes, so that paths read as a programmer thinks of them.
namespace memwalk::java {

Type typeOf(const hotspot::Class& type);

// A collection's storage adds no step, and its nodes lead to keys and elements.
Label labelOf(const hotspot::Slot& slot, LabelTable& labels);

// Whether the field is no reason for its target to be there: a soft reference, a link of a list of
// cleaners, or a pointer to the JVM's own records.
bool isIncidental(const hotspot::Slot& slot);

}  // namespace memwalk::java
