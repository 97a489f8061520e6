/* Flags that kernels set on bad device data, one word for each kind in kernels/common/faults.h.
 * Where kernels reach pinned memory the flags lie there, so that looking at them costs nothing. */
#ifndef TERN_API_RUNTIME_FAULTS_H
#define TERN_API_RUNTIME_FAULTS_H

#include <tern/base.h>

/* The flags that a stream looks at when it is idle. It keeps each alive. */
typedef struct {
    tern_device *device;
    void *stream;     /* the backend's */
    tern_buffer *own; /* NULL until a kernel needs them. The rest are those of graphs */
    tern_buffer **flags;
    int count;
    uint32_t unreported; /* a bit for each kind that was taken from them */
} tern_fault_watch;

/* Makes cleared flags. */
tern_status tern_create_faults(tern_device *device, tern_buffer **flags);

tern_status tern_watch_faults(tern_fault_watch *watch, tern_buffer *flags);
void tern_stop_watching(tern_fault_watch *watch);

/* Reports and clears all that is set. The stream must be idle. */
tern_status tern_report_faults(tern_fault_watch *watch);

#endif
