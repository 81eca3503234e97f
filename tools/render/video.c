#include "tools/render/video.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/message.h"
#include "tools/render/codecs.h"

/* Containers only. A playlist, which ffmpeg would follow to other files, is none of them. */
#define READABLE_FORMATS "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,mxf,yuv4mpegpipe,h264,hevc"
#define ONLY_THIS_FILE "-protocol_whitelist", "file", "-format_whitelist", READABLE_FORMATS

/* ffmpeg's own guess, for a stream that states no rate. */
static const FrameRate USUAL_RATE = {.frames = 25, .seconds = 1};

typedef struct {
    const char *extension, *muxer;
} Container;

static const Container CONTAINERS[] = {
    {".mp4", "mp4"}, {".mov", "mov"}, {".mkv", "matroska"}, {".webm", "webm"}, {".avi", "avi"}};

/* Players want 4:2:0, which wants even sides. */
#define FOR_PLAYERS "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p"

static const Container *container_of(const char *path)
{
    for (size_t i = 0; i < LENGTH(CONTAINERS); i++)
        if (has_extension(path, CONTAINERS[i].extension))
            return &CONTAINERS[i];
    return NULL;
}

bool has_video_extension(const char *path)
{
    return container_of(path) != NULL;
}

bool is_video(const char *path)
{
    static const char *const extensions[] = {".m4v", ".mpg",  ".mpeg", ".ts",  ".mts", ".m2ts",
                                             ".flv", ".wmv",  ".ogv",  ".3gp", ".mxf", ".y4m",
                                             ".gif", ".h264", ".h265", ".hevc"};
    FileKind kind = kind_of_file(path);
    bool named = has_video_extension(path);
    for (size_t i = 0; i < LENGTH(extensions); i++)
        named |= has_extension(path, extensions[i]);
    return kind == FILE_VIDEO || (kind == FILE_UNKNOWN && named);
}

/* ---- Reading */

/* "30000/1001" */
static bool parse_rate(const char *text, FrameRate *rate)
{
    char *end = NULL;
    rate->frames = text ? strtol(text, &end, 10) : 0;
    rate->seconds = end && *end == '/' ? strtol(end + 1, NULL, 10) : 0;
    return rate->frames > 0 && rate->seconds > 0;
}

/* ffprobe gives every value as a string. */
static const char *probed(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool read_facts(const json_t *facts, VideoReader *video)
{
    const json_t *stream = json_array_get(json_object_get(facts, "streams"), 0);
    if (!stream)
        return fail("the file has no video stream");
    if (!parse_rate(probed(stream, "avg_frame_rate"), &video->rate) &&
        !parse_rate(probed(stream, "r_frame_rate"), &video->rate))
        video->rate = USUAL_RATE;
    const char *count = probed(stream, "nb_frames");
    const char *duration = probed(json_object_get(facts, "format"), "duration");
    double frames = count      ? strtod(count, NULL)
                    : duration ? strtod(duration, NULL) * (double)video->rate.frames /
                                     (double)video->rate.seconds
                               : 0;
    video->expected_frames = (size_t)fmin(fmax(round(frames), 0), UINT32_MAX);
    return true;
}

static bool probe(const char *name, const char *most_pixels, VideoReader *video)
{
    /* clang-format off */
    const char *arguments[] = {
        "ffprobe", "-v", "error", ONLY_THIS_FILE, "-select_streams", "V:0", "-of", "json",
        "-show_entries", "stream=avg_frame_rate,r_frame_rate,nb_frames:format=duration",
        "-max_pixels", most_pixels, "-i", name, NULL};
    /* clang-format on */
    Ffmpeg ffprobe;
    bool ok = ffmpeg_start(&ffprobe, arguments, "reading a video");
    json_t *facts = ok ? json_loadf(ffprobe.stream, 0, NULL) : NULL;
    ok = ffmpeg_end(&ffprobe, ok) && read_facts(facts, video);
    json_decref(facts);
    return ok;
}

bool video_open(VideoReader *video, const char *path)
{
    *video = (VideoReader){0};
    if (access(path, R_OK) != 0)
        return fail("cannot read it: %s", strerror(errno));
    if (!is_regular_file(path))
        return fail("a video must be a file, and not a pipe or a device");
    char *name = ffmpeg_file_name(path), *most_pixels = ffmpeg_most_pixels();
    /* An input rate replaces the file's timestamps, and a slow one outlasts any frame's duration,
     * so that none is repeated or dropped. The option made for this, -vsync or -fps_mode, has no
     * name that ffmpeg 4 and 9 both know. */
    /* clang-format off */
    const char *arguments[] = {
        "ffmpeg", "-nostdin", "-v", "error", ONLY_THIS_FILE, "-max_pixels", most_pixels,
        "-r", "1/1000", "-i", name, "-map", "0:V:0", FFMPEG_SCALING, "-pix_fmt", "rgb24",
        "-c:v", "ppm", "-f", "image2pipe", "pipe:1", NULL};
    /* clang-format on */
    bool ok = probe(name, most_pixels, video) &&
              ffmpeg_start(&video->ffmpeg, arguments, "reading a video");
    free(most_pixels);
    free(name);
    return ok;
}

/* ---- Writing */

bool video_begin(VideoWriter *video, const char *path, const Image *first, FrameRate rate)
{
    *video = (VideoWriter){.is_open = true};
    if (!pending_begin(&video->file, path, PENDING_PATH))
        return false;
    const Container *container = container_of(path);
    char *name = format_text("file:%s", video->file.path);
    char *size = format_text("%dx%d", first->width, first->height);
    char *frames = format_text("%ld/%ld", rate.frames, rate.seconds);
    /* The quality is for MPEG-4 Part 2, whose default is coarse; H.264 and VP9 have their own. The
     * colour space is that of ffmpeg's conversion, which players would otherwise guess. */
    /* clang-format off */
    const char *arguments[] = {
        "ffmpeg", "-nostdin", "-v", "error", "-f", "rawvideo", "-pix_fmt", "rgb24",
        "-video_size", size, "-framerate", frames, "-i", "pipe:0", "-vf", FOR_PLAYERS,
        "-q:v", "3", "-colorspace", "smpte170m", "-f", container->muxer, "-y", name, NULL};
    /* clang-format on */
    bool ok = ffmpeg_start(&video->ffmpeg, arguments, "writing a video");
    free(frames);
    free(size);
    free(name);
    return ok;
}

bool video_add(VideoWriter *video, const Image *frame)
{
    if (ffmpeg_write(&video->ffmpeg, frame->pixels, 3 * (size_t)frame->width * frame->height))
        return true;
    if (ffmpeg_end(&video->ffmpeg, true))
        set_error("ffmpeg took no more frames");
    return failed_in("cannot write %s", video->file.name);
}

bool video_end(VideoWriter *video, bool ok)
{
    if (!video->is_open)
        return ok;
    video->is_open = false;
    bool encoded =
        ffmpeg_end(&video->ffmpeg, ok) || (ok && failed_in("cannot write %s", video->file.name));
    return pending_end(&video->file, encoded);
}
