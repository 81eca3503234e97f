/* YOLOv5 heads that come as a tensor for each grid, in any order, and in one of three layouts:
 *
 *     batch x anchors x height x width x numbers
 *     batch x (anchors * numbers) x height x width
 *     batch x height x width x (anchors * numbers) */
#include <limits.h>

#include "api/vision/detect/detector.h"

enum {
    MOST_ANCHORS = 64,    /* of all grids together; the published models have 9 or 12 */
    LARGEST_STRIDE = 256, /* twice that of the coarsest grid in use, P7 */
    FINEST_STRIDE = 8     /* of the grids that have default anchors */
};

/* Width and height in pixels, as published with the models: strides 8 to 32, and 8 to 64. */
static const double P5_ANCHORS[] = {10, 13, 16,  30,  33, 23,  30,  61,  62,
                                    45, 59, 119, 116, 90, 156, 198, 373, 326};
static const double P6_ANCHORS[] = {19,  27,  44,  40,  38,  94,  96,  68,  86,  152, 180, 137,
                                    140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792};

typedef struct {
    int per_grid;
    const double *sizes; /* grids x per_grid x 2, finest grid first */
    double given[2 * MOST_ANCHORS];
} Anchors;

typedef struct {
    Grid grid;
    Table table;         /* of the first anchor */
    int64_t anchor_step; /* from there to the next anchor's */
} Map;

/* The grid of this size over the input, if there is one. */
static bool find_grid(Size input, int64_t height, int64_t width, Grid *grid)
{
    for (int stride = 1; stride <= LARGEST_STRIDE; stride *= 2) {
        *grid = grid_over(input, stride);
        if (grid->height == height && grid->width == width)
            return true;
    }
    return false;
}

static bool find_map(const Output *output, Size input, int anchors, Map *map)
{
    const int64_t *dims = output->shape.dims;
    int rank = output->shape.rank;
    Grid *grid = &map->grid;
    Table *table = &map->table;
    if (rank == 5 && dims[1] == anchors && find_grid(input, dims[2], dims[3], grid)) {
        *table = (Table){
            .rows = dims[2] * dims[3], .columns = dims[4], .row_step = dims[4], .column_step = 1};
        map->anchor_step = table->rows * table->columns;
    } else if (rank == 4 && dims[1] % anchors == 0 && find_grid(input, dims[2], dims[3], grid)) {
        *table = (Table){.rows = dims[2] * dims[3],
                         .columns = dims[1] / anchors,
                         .row_step = 1,
                         .column_step = dims[2] * dims[3]};
        map->anchor_step = table->rows * table->columns;
    } else if (rank == 4 && dims[3] % anchors == 0 && find_grid(input, dims[1], dims[2], grid)) {
        *table = (Table){.rows = dims[1] * dims[2],
                         .columns = dims[3] / anchors,
                         .row_step = dims[3],
                         .column_step = 1};
        map->anchor_step = table->columns;
    } else {
        return false;
    }
    table->values = output->values;
    return dims[0] > 0 && table->columns > FIRST_CLASS && table->columns <= INT_MAX;
}

/* A map for each output, finest first. */
static Status find_maps(karat_vision *vision, Head head, int anchors, Map **result)
{
    Map *maps;
    TRY_ALLOCATE(maps, pool_allocate(&vision->results, vision->output_count, sizeof *maps));
    for (size_t i = 0; i < vision->output_count; i++) {
        Map map;
        if (!find_map(&vision->outputs[i], vision->format.size, anchors, &map) ||
            (i && map.table.columns != maps->table.columns))
            return WRONG_OUTPUTS(vision, head, "a map of anchors x (5 + classes) for each stride");
        size_t position = i;
        for (; position > 0 && maps[position - 1].grid.stride > map.grid.stride; position--)
            maps[position] = maps[position - 1];
        maps[position] = map;
    }
    *result = maps;
    return STATUS_OK;
}

static Status read_given_anchors(Settings settings, int grids, Anchors *anchors)
{
    int count = 0;
    TRY(setting_numbers(settings, "anchors", ",; []()\n", 2 * MOST_ANCHORS, anchors->given,
                        &count));
    if (count % (2 * grids))
        return fail(STATUS_BAD_INPUT,
                    "--anchors has %d numbers, which is not a width and a height for each anchor "
                    "of %d grids",
                    count, grids);
    for (int i = 0; i < count; i++)
        if (anchors->given[i] <= 0)
            return fail(STATUS_BAD_INPUT, "--anchors are sizes in pixels, so %g cannot be one",
                        anchors->given[i]);
    anchors->per_grid = count / (2 * grids);
    anchors->sizes = anchors->given;
    return STATUS_OK;
}

static Status setup(karat_vision *vision, Settings settings, Detector *detector)
{
    Anchors *anchors;
    TRY_ALLOCATE(anchors, pool_allocate(&vision->pool, 1, sizeof *anchors));
    detector->layout = anchors;
    detector->extras = (Extras){0};
    int grids = (int)min_int((int64_t)vision->output_count, MOST_ANCHORS + 1);
    bool given = setting_text(settings, "anchors");
    anchors->per_grid = YOLOV5_ANCHORS;
    if (given)
        TRY(read_given_anchors(settings, grids, anchors));

    Map *maps;
    TRY(error_context(find_maps(vision, detector->head, anchors->per_grid, &maps),
                      "with %d anchors to a cell (see --anchors)", anchors->per_grid));
    detector->class_count = (int)maps->table.columns - FIRST_CLASS;
    if (given)
        return STATUS_OK;
    if (maps->grid.stride != FINEST_STRIDE || (grids != 3 && grids != 4))
        return fail(STATUS_BAD_INPUT,
                    "there are no default anchors for %d grids from stride %d: give --anchors",
                    grids, maps->grid.stride);
    anchors->sizes = grids == 3 ? P5_ANCHORS : P6_ANCHORS;
    SUMMARISE(vision, " with the default %s anchors", grids == 3 ? "P5" : "P6");
    return STATUS_OK;
}

static Status read_maps(karat_vision *vision, Detector *detector, Candidates *found)
{
    const Anchors *anchors = detector->layout;
    Map *maps;
    TRY(find_maps(vision, detector->head, anchors->per_grid, &maps));
    if (maps->table.columns != FIRST_CLASS + detector->class_count)
        return WRONG_OUTPUTS(vision, detector->head, "the classes that the model declares");

    const double *size = anchors->sizes;
    for (Map *map = maps; map < maps + vision->output_count; map++)
        for (int i = 0; i < anchors->per_grid; i++, size += 2)
            decode_yolov5(map->table.values + i * map->anchor_step,
                          (Steps){.cell = map->table.row_step, .number = map->table.column_step},
                          map->grid, detector->class_count,
                          (Anchor){(float)size[0], (float)size[1]}, detector->head == HEAD_YOLOV5,
                          found);
    return STATUS_OK;
}

const Reader MAPS_READER = {setup, read_maps};
