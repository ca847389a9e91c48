/* All that the core asks of the operating system. */
#ifndef GJ_BASE_SYSTEM_H
#define GJ_BASE_SYSTEM_H

#include "base/common.h"

#ifdef _WIN32
/* Each of these is one pointer on Windows; naming them so keeps windows.h out of the core. */
typedef void *gj_thread_handle;
typedef struct {
    void *lock, *condition;
} gj_monitor;
#else
#include <pthread.h>
typedef pthread_t gj_thread_handle;
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
} gj_monitor;
#endif

typedef struct {
    void (*run)(void *argument);
    void *argument;
    gj_thread_handle handle;
} gj_thread;

bool gj_thread_start(gj_thread *thread);
void gj_thread_join(gj_thread *thread);
void gj_thread_yield(void);
/* Differs between any two running threads. */
uintptr_t gj_thread_identity(void);

void gj_monitor_init(gj_monitor *monitor);
void gj_monitor_destroy(gj_monitor *monitor);
void gj_monitor_lock(gj_monitor *monitor);
void gj_monitor_unlock(gj_monitor *monitor);
void gj_monitor_wait(gj_monitor *monitor);
void gj_monitor_wake_all(gj_monitor *monitor);

/* A monotonic clock. */
double gj_seconds(void);

/* malloc, with huge pages for large blocks where the system has them. */
void *gj_system_allocate(size_t bytes);

/* The bytes that the machine, any container and the process's own limits have left. */
double gj_system_memory(void);

/* The cores that affinity and any container quota leave to the process. */
int gj_system_cores(void);

#endif
