/* Finds the tensor that each of PyTorch's modules gives, in a dump made with forward hooks.
 *
 * A name says where to look. The TorchScript exporter calls a node "/layer1/layer1.0/relu_1/Relu",
 * for the second call of the module "layer1.0.relu", and any exporter keeps some weights' names.
 * The values settle the rest: which call of a module it was, which BatchNorm was folded into which
 * Conv, and what a later in-place operation has made of a tensor. */
#include <math.h>
#include <string.h>

#include "api/diff/diff.h"

enum { SKETCH_SIZE = 256 };

/* Relative errors. Values that are this near are one tensor, and this far apart tell nothing. */
#define NEAR 0.1
#define FAR 0.7

/* A few of a tensor's elements, at places that follow from its size. */
typedef struct {
    Shape shape;
    float samples[SKETCH_SIZE];
} Sketch;

typedef struct {
    karat_diff *diff;
    const Graph *graph;
    const char **paths; /* for each node: its module, or "" */
    bool *is_scoped;    /* for each node: the path is from its name, and so all of them have one */
    Sketch **sketches;  /* for each value that varies */
    double *distances;  /* for each value that a module has claimed: how far off that tensor is */
    Pool pool;
} Hooks;

/* ---- Names */

/* "/a/a.0/b/Conv" is in "a.0.b": a step that ends in a number repeats the one before it. */
static char *path_of_name(Pool *pool, const char *name)
{
    char *path = pool_allocate(pool, strlen(name) + 1, 1);
    size_t length = 0, previous = 0;
    name += *name == '/';
    for (const char *end; path && (end = strchr(name, '/')); name = end + 1) {
        size_t step = (size_t)(end - name);
        bool repeats = previous && previous < step && name[previous] == '.' &&
                       strncmp(name, path + length - previous, previous) == 0;
        size_t known = repeats ? previous : 0;
        if (length && !repeats)
            path[length++] = '.';
        memcpy(path + length, name + known, step - known);
        length += step - known;
        previous = step;
    }
    return path;
}

static const char *path_of_weights(Pool *pool, const Graph *graph, const Node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node->inputs[i] == NO_VALUE ? NULL : &graph->values[node->inputs[i]];
        const char *dot = value && value->constant.type ? strrchr(value->name, '.') : NULL;
        if (dot && is_listed(" weight bias ", dot + 1))
            return pool_string(pool, value->name, (size_t)(dot - value->name));
    }
    return "";
}

static Status find_paths(Hooks *hooks)
{
    const Graph *graph = hooks->graph;
    TRY_ALLOCATE(hooks->paths,
                 pool_allocate(&hooks->pool, (size_t)graph->node_count, sizeof(char *)));
    TRY_ALLOCATE(hooks->is_scoped, pool_allocate(&hooks->pool, (size_t)graph->node_count, 1));
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        hooks->is_scoped[n] = *node->name == '/';
        TRY_ALLOCATE(hooks->paths[n], hooks->is_scoped[n]
                                          ? path_of_name(&hooks->pool, node->name)
                                          : path_of_weights(&hooks->pool, graph, node));
    }
    return STATUS_OK;
}

/* A part of a dumped name. "block@2" is a third call, and "block[1]" one of several results. */
typedef struct {
    const char *text;
    size_t length;
} Module;

/* The rest of the node's path, or NULL if it is not inside the module. A later call has "_1",
 * "_2"... after any step of its path. */
static const char *inside_of(const Hooks *hooks, int node, Module module)
{
    const char *path = hooks->paths[node];
    for (size_t i = 0; i <= module.length; i++, path++) {
        bool at_end = i == module.length || module.text[i] == '.';
        size_t digits = at_end && *path == '_' ? strspn(path + 1, "0123456789") : 0;
        path += digits && hooks->is_scoped[node] ? 1 + digits : 0;
        if (i == module.length)
            return *path == '\0' || (*path == '.' && hooks->is_scoped[node]) ? path : NULL;
        if (*path != module.text[i])
            break;
    }
    return NULL;
}

/* Its length is 0 if no node is inside. A wrapper may have put its own name first. */
static Module module_of(const Hooks *hooks, const char *name)
{
    static const char *const wrappers[] = {"", "module.", "_orig_mod.", "model."};
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++) {
        if (strncmp(name, wrappers[i], strlen(wrappers[i])) != 0)
            continue;
        Module module = {name + strlen(wrappers[i]), strcspn(name + strlen(wrappers[i]), "@[")};
        for (int n = 0; module.length && n < hooks->graph->node_count; n++)
            if (inside_of(hooks, n, module))
                return module;
    }
    return (Module){0};
}

static bool is_unsure(const Dumped *dumped)
{
    return (dumped->value == NO_VALUE || dumped->by_likeness) && !dumped->untyped &&
           type_in(dumped->tensor.type, TYPES_TENSOR) && tensor_count(&dumped->tensor) > 0;
}

/* ---- Values */

static void draw_sketch(const Tensor *tensor, Sketch *sketch)
{
    uint64_t count = (uint64_t)tensor_count(tensor);
    sketch->shape = tensor->shape;
    for (uint64_t i = 0; i < SKETCH_SIZE; i++) {
        uint64_t place = count <= SKETCH_SIZE ? i : (i * 0x9E3779B97F4A7C15U) >> 24;
        double x = tensor_real(tensor, (int64_t)(place % count));
        sketch->samples[i] = (float)fmin(fmax(x, -1e4), 1e30); /* masks differ */
    }
}

static Status sketch_values(Hooks *hooks, Lanes *lanes)
{
    const Graph *graph = hooks->graph;
    for (int n = 0; n < graph->node_count; n++) {
        const Node *node = &graph->nodes[n];
        if (!lanes->needed[n])
            continue;
        tell_progress(&hooks->diff->progress, "matching modules", n, graph->node_count);
        lanes_load(lanes, 0, node);
        TRY(lanes_run(lanes, 0, node, PRECISION_F64));
        for (int i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            const Tensor *made = lanes_make(lanes, value) ? lane_value(lanes, 0, value) : NULL;
            if (!made || made->identity || !type_in(made->type, TYPES_TENSOR) ||
                !tensor_count(made))
                continue;
            TRY_ALLOCATE(hooks->sketches[value], pool_allocate(&hooks->pool, 1, sizeof(Sketch)));
            draw_sketch(made, hooks->sketches[value]);
        }
        lanes_retire(lanes, n);
    }
    return STATUS_OK;
}

static Status sketch_model(Hooks *hooks)
{
    size_t values = (size_t)hooks->graph->value_count;
    bool *wanted;
    TRY_ALLOCATE(wanted, pool_allocate(&hooks->pool, values, sizeof(bool)));
    TRY_ALLOCATE(hooks->sketches, pool_allocate(&hooks->pool, values, sizeof(Sketch *)));
    TRY_ALLOCATE(hooks->distances, pool_allocate(&hooks->pool, values, sizeof(double)));
    for (int i = 0; i < hooks->graph->output_count; i++)
        wanted[hooks->graph->outputs[i]] = true;
    Lanes lanes;
    Status status = lanes_create(&lanes, 1, &hooks->diff->subject, wanted);
    if (status == STATUS_OK)
        status = sketch_values(hooks, &lanes);
    lanes_release(&lanes);
    return status;
}

static double sketch_distance(const Sketch *a, const Sketch *b)
{
    double errors = 0, squares = 0;
    for (int i = 0; i < SKETCH_SIZE; i++) {
        double x = a->samples[i], y = b->samples[i];
        errors += (x - y) * (x - y);
        squares += (x * x + y * y) / 2;
    }
    return sqrt(ratio(errors, squares));
}

typedef struct {
    int value;
    double distance, runner_up; /* the latter among those that differ from the nearest */
} Nearest;

static void approach(const Hooks *hooks, const Sketch *theirs, int value, Nearest *nearest)
{
    const Sketch *ours = value == NO_VALUE ? NULL : hooks->sketches[value];
    if (!ours || !shape_equal(&ours->shape, &theirs->shape))
        return;
    double distance = sketch_distance(theirs, ours);
    if (distance < nearest->distance)
        *nearest = (Nearest){value, distance, nearest->distance};
    else if (distance > nearest->distance)
        nearest->runner_up = fmin(nearest->runner_up, distance);
}

/* Whether two nodes belong to one call of a module. */
static bool in_one_call(const Hooks *hooks, int a, int b, Module module)
{
    const char *x = inside_of(hooks, a, module), *y = inside_of(hooks, b, module);
    return x && y && x - hooks->paths[a] == y - hooks->paths[b] &&
           strncmp(hooks->paths[a], hooks->paths[b], (size_t)(x - hooks->paths[a])) == 0;
}

/* Among the values that leave the module. */
static Nearest nearest_result(const Hooks *hooks, const Sketch *theirs, Module module)
{
    const Graph *graph = hooks->graph;
    Nearest nearest = {NO_VALUE, INFINITY, INFINITY};
    for (int n = 0; n <= graph->node_count; n++) {
        bool is_end = n == graph->node_count;
        const int *read = is_end ? graph->outputs : graph->nodes[n].inputs;
        for (int i = 0; i < (is_end ? graph->output_count : node_reads(&graph->nodes[n])); i++) {
            int producer = read[i] == NO_VALUE ? NO_NODE : graph->values[read[i]].producer;
            if (producer != NO_NODE && inside_of(hooks, producer, module) &&
                (is_end || !in_one_call(hooks, n, producer, module)))
                approach(hooks, theirs, read[i], &nearest);
        }
    }
    return nearest;
}

static Nearest nearest_anywhere(const Hooks *hooks, const Sketch *theirs, int first_node)
{
    Nearest nearest = {NO_VALUE, INFINITY, INFINITY};
    for (int n = first_node; n < hooks->graph->node_count; n++)
        for (int i = 0; i < hooks->graph->nodes[n].output_count; i++)
            approach(hooks, theirs, hooks->graph->nodes[n].outputs[i], &nearest);
    bool is_clear = nearest.distance < NEAR && nearest.runner_up > 3 * nearest.distance;
    return is_clear ? nearest : (Nearest){NO_VALUE, INFINITY, INFINITY};
}

/* ---- Claims */

static void retire_module(Dump *dump, Dumped *dumped)
{
    if (dumped->value != NO_VALUE)
        leave_out(dump, dumped, NULL);
    dumped->left_out = "another module gives that tensor";
    dumped->redundant = true;
}

/* A block gives the tensor of its last layer. Of two that differ, the far nearer one has it. */
static void contest(Hooks *hooks, Dumped *dumped, Nearest nearest)
{
    Dump *dump = &hooks->diff->dump;
    Dumped *owner = dump->of_value[nearest.value];
    if (owner && !(2 * nearest.distance < hooks->distances[nearest.value])) {
        retire_module(dump, dumped);
        return;
    }
    if (owner)
        retire_module(dump, owner);
    claim(dump, dumped, nearest.value, true);
    hooks->distances[nearest.value] = nearest.distance;
}

static void match_by_name(Hooks *hooks, Dumped *dumped, Module module)
{
    Sketch theirs;
    draw_sketch(&dumped->tensor, &theirs);
    Nearest named = nearest_result(hooks, &theirs, module);
    if (named.value == NO_VALUE || (named.distance > FAR && named.runner_up < 1.2 * named.distance))
        return;

    /* A hook that keeps no copy sees what a later `relu_` or `+=` leaves of the tensor. */
    Nearest later =
        named.distance > NEAR
            ? nearest_anywhere(hooks, &theirs, hooks->graph->values[named.value].producer)
            : named;
    contest(hooks, dumped, 4 * later.distance < named.distance ? later : named);
}

/* Whether, in some channels, one tensor is the other times a gain and plus an offset. */
static bool is_rescaled(const Tensor *a, const Tensor *b)
{
    enum { CHANNELS = 8, FEWEST_PIXELS = 8 };
    int64_t plane = shape_product(&a->shape, 2, a->shape.rank),
            length = min_int(plane, SKETCH_SIZE);
    int agreeing = 0, differing = 0;
    for (int64_t c = 0; plane >= FEWEST_PIXELS && c < min_int(a->shape.dims[1], CHANNELS); c++) {
        double xs = 0, ys = 0, xx = 0, xy = 0, yy = 0, n = (double)length;
        for (int64_t i = 0; i < length; i++) {
            int64_t place = c * plane + i * plane / length;
            double x = tensor_real(a, place) - tensor_real(a, c * plane);
            double y = tensor_real(b, place) - tensor_real(b, c * plane);
            xs += x, ys += y, xx += x * x, xy += x * y, yy += y * y;
        }
        double spreads = (n * xx - xs * xs) * (n * yy - ys * ys);
        bool agrees = fabs(n * xy - xs * ys) > 0.998 * sqrt(spreads);
        agreeing += spreads > 0 && agrees;
        differing += spreads > 0 && !agrees;
    }
    return agreeing > 3 * differing;
}

/* A BatchNorm that has no node was folded into the Conv whose hook saw its input. That holds past
 * a fault too, where the true values say nothing. */
static void match_folded(Hooks *hooks, Dumped *dumped)
{
    Dump *dump = &hooks->diff->dump;
    for (Dumped *conv = dump->tensors; conv < dump->tensors + dump->count; conv++) {
        int value = conv->value;
        int producer = value == NO_VALUE ? NO_NODE : hooks->graph->values[value].producer;
        if (producer == NO_NODE || !conv->by_likeness || hooks->distances[value] < 0 ||
            !is_listed(" Conv ConvTranspose ", hooks->graph->nodes[producer].op->name) ||
            hooks->graph->nodes[producer].input_count < 3 || conv->tensor.shape.rank < 3 ||
            !shape_equal(&conv->tensor.shape, &dumped->tensor.shape) ||
            !is_rescaled(&conv->tensor, &dumped->tensor))
            continue;
        Sketch theirs;
        draw_sketch(&dumped->tensor, &theirs);
        Nearest nearest = nearest_anywhere(hooks, &theirs, producer);
        if (nearest.value != NO_VALUE && nearest.value != value)
            return; /* a scaling that has a node of its own */
        retire_module(dump, conv);
        claim(dump, dumped, value, true);
        hooks->distances[value] = -1;
        return;
    }
}

static Status match(Hooks *hooks)
{
    Dump *dump = &hooks->diff->dump;
    TRY(find_paths(hooks));
    Module *modules;
    TRY_ALLOCATE(modules, pool_allocate(&hooks->pool, dump->count, sizeof *modules));
    bool any = false;
    for (size_t i = 0; i < dump->count; i++) {
        Dumped *dumped = &dump->tensors[i];
        modules[i] = is_unsure(dumped) ? module_of(hooks, dumped->name) : (Module){0};
        any = any || modules[i].length;
    }
    if (!any)
        return STATUS_OK;

    /* Among modules, "layer1.0.relu" is no prefixed form of a tensor called "relu". */
    for (size_t i = 0; i < dump->count; i++) {
        Dumped *dumped = &dump->tensors[i];
        bool is_like_module = strpbrk(dumped->name, ".@") && !strpbrk(dumped->name, "/:") &&
                              !strstr(dumped->name, "_output_");
        if (!is_unsure(dumped) || !(modules[i].length || is_like_module))
            continue;
        if (dumped->value != NO_VALUE)
            leave_out(dump, dumped, NULL);
        dumped->left_out = NULL;
    }
    TRY(sketch_model(hooks));
    for (size_t i = 0; i < dump->count; i++)
        if (modules[i].length)
            match_by_name(hooks, &dump->tensors[i], modules[i]);
    for (size_t i = 0; i < dump->count; i++)
        if (is_open(&dump->tensors[i]) && is_unsure(&dump->tensors[i]) && !modules[i].length)
            match_folded(hooks, &dump->tensors[i]);
    for (Dumped *dumped = dump->tensors; dumped < dump->tensors + dump->count; dumped++) {
        if (!is_open(dumped) || !is_unsure(dumped))
            continue;
        Sketch theirs;
        draw_sketch(&dumped->tensor, &theirs);
        Nearest nearest = nearest_anywhere(hooks, &theirs, 0);
        if (nearest.value != NO_VALUE)
            contest(hooks, dumped, nearest);
    }
    return STATUS_OK;
}

Status match_modules(karat_diff *diff)
{
    Hooks hooks = {diff, diff->subject.graph, .paths = NULL};
    Status status = match(&hooks);
    pool_free(&hooks.pool);
    return status;
}
