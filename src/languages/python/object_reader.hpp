#pragma once

#include "heap/object_model.hpp"
#include "languages/python/layout.hpp"
#include "languages/python/source_names.hpp"

namespace memwalk::python {

// `layout` is set.
std::unique_ptr<ObjectReader> makeObjectReader(const Image& image, const BlockIndex& index,
                                               const std::optional<Layout>& layout,
                                               const SourceNames& names, LabelTable& labels);

}  // namespace memwalk::python
