#ifndef MODELS_TOOL_CLOCK_H
#define MODELS_TOOL_CLOCK_H

/* The first call is the start. */
double seconds_since_start(void);

#endif
