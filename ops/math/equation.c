#include "ops/math/equation.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_LETTER = MAX_RANK };

LabelSet term_labels(const Term *term)
{
    LabelSet set = 0;
    for (int axis = 0; axis < term->rank; axis++)
        set |= (LabelSet)1 << term->labels[axis];
    return set;
}

static int label_of(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return FIRST_LETTER + (letter - 'A');
    return letter >= 'a' && letter <= 'z' ? FIRST_LETTER + 26 + (letter - 'a') : -1;
}

static int64_t count_letters(const char *text, const char *end)
{
    int64_t count = 0;
    for (; text < end; text++)
        count += label_of(*text) >= 0;
    return count;
}

static Status append_label(Term *term, int label)
{
    if (term->rank == MAX_RANK)
        return fail(STATUS_LIMIT, "a term of the equation has more than %d axes", MAX_RANK);
    term->labels[term->rank++] = label;
    return STATUS_OK;
}

/* An ellipsis takes the last `hidden` of its labels, so that shorter ones line up at the right. */
static Status read_term(const char *text, const char *end, int hidden, Term *term)
{
    bool has_ellipsis = false;
    for (; text < end; text++)
        if (!has_ellipsis && strncmp(text, "...", 3) == 0) {
            has_ellipsis = true;
            text += 2;
            for (int label = FIRST_LETTER - hidden; label < FIRST_LETTER; label++)
                TRY(append_label(term, label));
        } else if (*text != ' ') {
            REQUIRE(label_of(*text) >= 0,
                    "a term of the equation may hold only letters and one \"...\"");
            TRY(append_label(term, label_of(*text)));
        }
    return STATUS_OK;
}

static Status note_sizes(const Term *term, const Shape *shape, int input, int64_t *sizes)
{
    REQUIRE(term->rank == shape->rank, "the equation gives input %d %d axes, and its shape is %s",
            input, term->rank, shape_text(shape).text);
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis], *known = &sizes[term->labels[axis]];
        for (int earlier = 0; earlier < axis; earlier++)
            REQUIRE(term->labels[earlier] != term->labels[axis] || shape->dims[earlier] == size,
                    "axes %d and %d of input %d share a label, and differ in size", earlier, axis,
                    input);
        REQUIRE(size == *known || size == 1 || *known == 1,
                "axis %d of input %d has size %" PRId64 ", and elsewhere its label has %" PRId64,
                axis, input, size, *known);
        if (size != 1)
            *known = size;
    }
    return STATUS_OK;
}

/* `hidden` becomes the most axes that any ellipsis stands for. */
static Status read_inputs(Call *call, const char *text, const char *end, Equation *equation,
                          int *hidden)
{
    for (int i = 0; i < call->input_count; i++) {
        REQUIRE(call->in[i], "input %d is left out", i);
        const Shape *shape = &call->in[i]->shape;
        const char *comma = memchr(text, ',', end - text), *stop = comma ? comma : end;
        REQUIRE((comma == NULL) == (i == call->input_count - 1),
                "the equation does not have one term for each of the %d inputs", call->input_count);
        int unnamed = (int)max_int(shape->rank - count_letters(text, stop), 0);
        TRY(read_term(text, stop, unnamed, &equation->inputs[i]));
        TRY(note_sizes(&equation->inputs[i], shape, i, equation->sizes));
        *hidden = (int)max_int(*hidden, unnamed);
        text = stop + 1;
    }
    return STATUS_OK;
}

/* With no "->", the output has the ellipsis and then the letters that occur once, in order. */
static Status imply_output(const int *uses, Term *output)
{
    for (int label = 0; label < LABEL_COUNT; label++)
        if (label < FIRST_LETTER ? uses[label] > 0 : uses[label] == 1)
            TRY(append_label(output, label));
    return STATUS_OK;
}

Status equation_read(Call *call, Equation *equation)
{
    const char *text = attribute_string(call, "equation", NULL);
    REQUIRE(text, "the attribute \"equation\" is missing");
    *equation = (Equation){0};
    TRY_ALLOCATE(equation->inputs, pool_allocate(&call->pool, call->input_count, sizeof(Term)));
    for (int label = 0; label < LABEL_COUNT; label++)
        equation->sizes[label] = 1;

    const char *arrow = strstr(text, "->"), *end = text + strlen(text);
    int hidden = 0, uses[LABEL_COUNT] = {0};
    TRY(read_inputs(call, text, arrow ? arrow : end, equation, &hidden));
    for (int i = 0; i < call->input_count; i++)
        for (int axis = 0; axis < equation->inputs[i].rank; axis++)
            uses[equation->inputs[i].labels[axis]]++;
    if (!arrow)
        return imply_output(uses, &equation->output);

    TRY(read_term(arrow + 2, end, hidden, &equation->output));
    for (int axis = 0; axis < equation->output.rank; axis++) {
        int *unclaimed = &uses[equation->output.labels[axis]];
        REQUIRE(*unclaimed, "the equation's output repeats a letter, or has one that no input has");
        *unclaimed = 0;
    }
    return STATUS_OK;
}
