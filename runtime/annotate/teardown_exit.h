#pragma once

// Call this at exit. It calls `teardown` if a leak checker is watching or MEMWALK_TEARDOWN asks for
// it.
__attribute__((visibility("hidden"))) void memwalk_teardown_if_wanted(void (*teardown)(void));
