// Tells the tracer of a leak check that the process is about to end, so that it can stop the other
// threads outside malloc before the kernel kills them.
#pragma once

void prepareExitNotice(void);
void sendExitNotice(void);

// Stops this thread for memwalk, by a SIGURG with that value.
void sendNotice(int notice);
