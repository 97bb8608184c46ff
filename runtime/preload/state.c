#include "preload/state.h"

struct Recorder recorder;
