/* Errors. The library never prints, exits or aborts: a function that can fail returns a Status,
 * and leaves a message for the calling thread. */
#ifndef KARAT_CORE_ERROR_H
#define KARAT_CORE_ERROR_H

/* The values up to STATUS_CANCELLED are those of karat_status. */
typedef enum {
    STATUS_OK,
    STATUS_INVALID,     /* the model breaks the specification */
    STATUS_UNSUPPORTED, /* the model is valid, and Karat cannot run it */
    STATUS_BAD_INPUT,   /* the caller's tensor or argument is wrong */
    STATUS_LIMIT,
    STATUS_NO_MEMORY,
    STATUS_IO,
    STATUS_CANCELLED,
    STATUS_NEEDS_DATA /* from an operator's prepare to the planner; callers never see it */
} Status;

#if defined(__MINGW32__) && !defined(__clang__) /* where "printf" means Microsoft's, with no %zu \
                                                 */
#define PRINTF_LIKE(index) __attribute__((format(gnu_printf, index, index + 1)))
#else
#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))
#endif

/* Returns from the enclosing function if `expression` fails. */
#define TRY(expression)                   \
    do {                                  \
        Status try_status = (expression); \
        if (try_status != STATUS_OK)      \
            return try_status;            \
    } while (0)

/* Sets this thread's message and yields `status`. A macro, so that analysers see the value. */
#define fail(status, ...) (error_set(__VA_ARGS__), (Status)(status))

/* Returns STATUS_INVALID with the message unless `condition` holds. */
#define REQUIRE(condition, ...)                       \
    do {                                              \
        if (!(condition))                             \
            return fail(STATUS_INVALID, __VA_ARGS__); \
    } while (0)

void error_set(const char *format, ...) PRINTF_LIKE(1);

/* If `status` is a failure, puts "context: " before the message. Returns `status`. */
Status error_context(Status status, const char *format, ...) PRINTF_LIKE(2);

/* The message of this thread's last failure. */
const char *error_message(void);

#endif
