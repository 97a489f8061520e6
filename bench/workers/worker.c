#include "bench/workers/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/analysis/json.h"
#include "bench/cli/output.h"
#include "bench/workers/serve.h"

pid_t fork_cleanly(void) {
    fflush(NULL);
    return fork();
}

const char *wait_for(pid_t child) {
    int status = 0;
    if (waitpid(child, &status, 0) < 0) return strerror(errno);
    if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
    return WEXITSTATUS(status) ? "exited with an error" : NULL;
}

bool has_outcome(const json_t *answer, const char *outcome) {
    return !strcmp(text_at(answer, "outcome"), outcome);
}

static json_t *failure(const char *what, const char *why) {
    return json_pack("{ss so}", "outcome", "failed", "message", json_sprintf("%s: %s", what, why));
}

/* Later workers inherit this socket, so closing it wouldn't end the worker's input. */
static const char *end_process(worker *w) {
    if (!w->channel) return NULL;
    shutdown(fileno(w->channel), SHUT_WR);
    fclose(w->channel);
    w->channel = NULL;
    return wait_for(w->process);
}

bool worker_stop(worker *w) {
    const char *ending = end_process(w);
    if (ending) complain("a worker died while closing: %s", ending);
    return !ending;
}

static json_t *receive(worker *w) {
    char *line = NULL;
    size_t room = 0;
    errno = 0;
    json_t *answer = getline(&line, &room, w->channel) > 0 ? json_loads(line, 0, NULL) : NULL;
    if (!answer && errno == EINTR) kill(w->process, SIGKILL); /* the run is being stopped */
    free(line);
    if (!answer) {
        const char *ending = end_process(w);
        return failure("the worker died", ending ? ending : "no answer");
    }
    /* A driver's error may have spoilt its context for good. */
    if (has_outcome(answer, "failed") || has_outcome(answer, "absent")) end_process(w);
    return answer;
}

static _Noreturn void become_worker(const worker *w, int socket) {
    signal(SIGINT, SIG_IGN); /* the terminal's two are for the parent to handle */
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a driver's chatter stays out of the table */
    FILE *in = fdopen(socket, "r"), *out = fdopen(dup(socket), "w");
    exit(in && out ? serve(w->backend, w->method, in, out) : EXIT_FAILURE);
}

json_t *worker_start(worker *w) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return failure("cannot start a worker", strerror(errno));
    w->process = fork_cleanly();
    if (w->process == 0) {
        close(ends[0]);
        become_worker(w, ends[1]);
    }
    w->channel = w->process > 0 ? fdopen(ends[0], "r") : NULL;
    int error = errno;
    close(ends[1]);
    if (w->channel) return receive(w);
    close(ends[0]);
    return failure("cannot start a worker", strerror(error));
}

json_t *worker_ask(worker *w, const char *request) {
    if (!w->channel) {
        json_t *greeting = worker_start(w);
        if (!w->channel) return greeting;
        json_decref(greeting);
    }
    /* A dead worker shows in receive(), not as a SIGPIPE here. */
    send(fileno(w->channel), request, strlen(request), MSG_NOSIGNAL);
    send(fileno(w->channel), "\n", 1, MSG_NOSIGNAL);
    return receive(w);
}
