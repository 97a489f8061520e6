/* The commands that have a file of their own. Each returns an exit status. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include "bench/cli/options.h"

int command_check(const options *o);
int command_compare(const options *o);
int command_devices(const options *o);
int command_report(const options *o);
int command_run(const options *o);
int command_tune(const options *o);

#endif
