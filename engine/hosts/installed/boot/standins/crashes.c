// Hands a crash of ttnn to tilescope, on the thread that runs the script, so that the recording can still be finished.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL};
enum { SIGNAL_COUNT = sizeof SIGNALS / sizeof *SIGNALS };

static struct sigaction earlier[SIGNAL_COUNT];
static void (*rescue)(int signal);
static pthread_t script_thread;
static pid_t script_process;

static void restore(void) {
    for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(SIGNALS[i], &earlier[i], NULL);
}

// ttnn's destructors would wait for locks that the crashed call still holds.
static void exit_at_once(int status, void *unused) {
    fflush(NULL);
    _exit(status);
}

static void handle(int signal) {
    if (getpid() == script_process && !pthread_equal(pthread_self(), script_thread)) {
        pthread_kill(script_thread, signal);
        for (;;) pause();
    }
    restore();
    if (getpid() == script_process) {
        on_exit(exit_at_once, NULL);
        rescue(signal);  // It does not return unless it fails.
    }
    raise(signal);
}

// With NULL, crashes are left to whoever handled them before.
void tilescope_catch_crashes(void (*function)(int signal)) {
    if (!(rescue = function)) return restore();
    script_thread = pthread_self();
    script_process = getpid();
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_NODEFER};
    for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(SIGNALS[i], &action, &earlier[i]);
}
