/* Runs models for remote.py, so that tests on this machine can judge a build for another.
 *
 * Requests come on standard input and answers go to standard output, as fields: a length in four
 * bytes, and then that many. A number is in decimal, and a value is a kind and a .pb file.
 *
 *     request   path, mode, precision, isa, threads, N, N x (name, value), M, M x name
 *     answer    status, the message or else the instruction set, M, M x value
 *
 * With -1 for N, the model is only opened. */
#include <karat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static char *receive(uint32_t *size)
{
    if (fread(size, sizeof *size, 1, stdin) != 1)
        exit(EXIT_SUCCESS);
    char *field = calloc((size_t)*size + 1, 1);
    if (!field || fread(field, 1, *size, stdin) != *size)
        exit(EXIT_FAILURE);
    return field;
}

static char *receive_text(void)
{
    return receive(&(uint32_t){0});
}

static int receive_number(void)
{
    char *text = receive_text();
    int number = (int)strtol(text, NULL, 10);
    free(text);
    return number;
}

static void send(const void *field, size_t size)
{
    fwrite(&(uint32_t){(uint32_t)size}, sizeof(uint32_t), 1, stdout);
    fwrite(field, 1, size, stdout);
}

static void send_number(int number)
{
    char text[16];
    send(text, (size_t)snprintf(text, sizeof text, "%d", number));
}

/* After a failure, the rest of the request is still read. */
static karat_status status;
#define ATTEMPT(call) (status = status ? status : (call))

static karat_session *receive_session(void)
{
    karat_model *model = NULL;
    karat_session *session = NULL;
    char *path = receive_text();
    int mode = receive_number(), precision = receive_number();
    char *isa = receive_text();
    int threads = receive_number();
    ATTEMPT(karat_model_open(path, &model));
    ATTEMPT(karat_session_create(model, &session));
    ATTEMPT(karat_session_set_mode(session, (karat_mode)mode));
    ATTEMPT(karat_session_set_precision(session, (karat_precision)precision));
    ATTEMPT(karat_session_set_isa(session, isa));
    ATTEMPT(karat_session_set_threads(session, threads));
    karat_model_free(model);
    free(path);
    free(isa);
    return session;
}

static void receive_feed(karat_session *session)
{
    char *name = receive_text();
    int kind = receive_number();
    uint32_t size;
    char *bytes = receive(&size);
    karat_value_info info = {.is_sequence = kind == KARAT_SEQUENCE};
    karat_tensor *tensor = NULL;
    ATTEMPT(kind == KARAT_NONE ? karat_tensor_create(KARAT_NONE, 0, NULL, &tensor)
                               : karat_tensor_decode(bytes, size, &info, &tensor, NULL));
    ATTEMPT(karat_session_set_input(session, name, tensor));
    karat_tensor_free(tensor);
    free(bytes);
    free(name);
}

static void receive_selection(karat_session *session)
{
    size_t count = (size_t)receive_number();
    char **names = calloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = receive_text();
    ATTEMPT(karat_session_select_outputs(session, (const char *const *)names, count));
    for (size_t i = 0; i < count; i++)
        free(names[i]);
    free(names);
}

static void send_value(const karat_tensor *value)
{
    void *bytes = NULL;
    size_t size = 0;
    karat_type kind = karat_tensor_type(value);
    if (kind != KARAT_NONE && karat_tensor_encode(value, "", NULL, &bytes, &size) != KARAT_OK)
        exit(EXIT_FAILURE);
    send_number(kind);
    send(bytes ? bytes : "", size);
    karat_free(bytes);
}

static void serve_request(void)
{
    status = KARAT_OK;
    karat_session *session = receive_session();
    int feeds = receive_number();
    for (int i = 0; i < feeds; i++)
        receive_feed(session);
    receive_selection(session);
    if (feeds >= 0)
        ATTEMPT(karat_session_run(session));

    send_number(status);
    const char *said = status ? karat_last_error() : karat_session_isa(session);
    send(said, strlen(said));
    size_t count = status || feeds < 0 ? 0 : karat_session_output_count(session);
    send_number((int)count);
    for (size_t i = 0; i < count; i++)
        send_value(karat_session_output(session, i));
    karat_session_free(session);
}

int main(void)
{
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    do
        serve_request();
    while (fflush(stdout) == 0);
    return EXIT_FAILURE;
}
