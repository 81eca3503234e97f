/* Reading and writing video through ffmpeg, a frame at a time. */
#ifndef KARAT_TOOLS_RENDER_VIDEO_H
#define KARAT_TOOLS_RENDER_VIDEO_H

#include "tools/formats/pending.h"
#include "tools/render/ffmpeg.h"
#include "tools/render/image.h"

/* By its first bytes, or by its name if those say nothing. */
bool is_video(const char *path);

/* Whether the name is that of a video which Karat can write. */
bool has_video_extension(const char *path);

typedef struct {
    long frames, seconds;
} FrameRate;

typedef struct {
    Ffmpeg ffmpeg;
    FrameRate rate;         /* the average */
    size_t expected_frames; /* an estimate, or 0 */
} VideoReader;

/* Then ffmpeg_read_pixels gives each frame once, upright. Call ffmpeg_end in any case. */
bool video_open(VideoReader *video, const char *path);

/* Zeros are none. The file appears whole or not at all. */
typedef struct {
    Ffmpeg ffmpeg;
    Pending file;
    bool is_open;
} VideoWriter;

/* Each frame has the size of `first`. Call video_end whether or not these succeed. */
bool video_begin(VideoWriter *video, const char *path, const Image *first, FrameRate rate);
bool video_add(VideoWriter *video, const Image *frame);
bool video_end(VideoWriter *video, bool ok);

#endif
