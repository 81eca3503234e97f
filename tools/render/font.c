#include "tools/render/font.h"

#include <ft2build.h>
#include FT_FREETYPE_H
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/message.h"

enum { MOST_CHARACTERS = 60 };

/* mk/font.mk defines FONT_FILE. */
__asm__(".pushsection .rodata\n"
        "font_start: .incbin \"" FONT_FILE "\"\n"
        "font_end:\n"
        ".popsection");
extern const FT_Byte font_start[] __attribute__((visibility("hidden")));
extern const FT_Byte font_end[] __attribute__((visibility("hidden")));

struct Font {
    FT_Library library;
    FT_Face face;
    iconv_t decoder; /* NULL until it is open */
};

bool font_open(int pixel_height, Font **font)
{
    Font *opened = *font = allocate(1, sizeof **font);
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    opened->decoder = (intptr_t)decoder == -1 ? NULL : decoder;
    FT_Long size = (FT_Long)((uintptr_t)font_end - (uintptr_t)font_start);
    return (opened->decoder && FT_Init_FreeType(&opened->library) == 0 &&
            FT_New_Memory_Face(opened->library, font_start, size, 0, &opened->face) == 0 &&
            FT_Set_Pixel_Sizes(opened->face, 0, pixel_height) == 0) ||
           fail("cannot load the built-in font");
}

void font_close(Font *font)
{
    if (font->decoder)
        iconv_close(font->decoder);
    FT_Done_FreeType(font->library);
    free(font);
}

/* As many of the first characters as fit. */
static size_t decode(Font *font, const char *text, wchar_t characters[MOST_CHARACTERS])
{
    char *valid = printable(text), *in = valid, *out = (char *)characters;
    size_t in_left = strlen(valid), out_left = MOST_CHARACTERS * sizeof(wchar_t);
    iconv(font->decoder, &in, &in_left, &out, &out_left);
    free(valid);
    return MOST_CHARACTERS - out_left / sizeof(wchar_t);
}

static void draw_glyph(FT_GlyphSlot glyph, Image *image, int x, int baseline, Colour colour)
{
    const FT_Bitmap *bitmap = &glyph->bitmap;
    for (int row = 0; row < (int)bitmap->rows; row++)
        for (int column = 0; column < (int)bitmap->width; column++)
            blend_pixel(image, x + glyph->bitmap_left + column, baseline - glyph->bitmap_top + row,
                        colour, (float)bitmap->buffer[row * bitmap->pitch + column] / 255);
}

int font_write(Font *font, const char *text, Image *image, int x, int baseline, Colour colour)
{
    wchar_t characters[MOST_CHARACTERS];
    size_t count = decode(font, text, characters);
    int width = 0;
    for (size_t i = 0; i < count; i++) {
        if (FT_Load_Char(font->face, characters[i], image ? FT_LOAD_RENDER : FT_LOAD_DEFAULT) != 0)
            continue;
        if (image)
            draw_glyph(font->face->glyph, image, x + width, baseline, colour);
        width += (int)(font->face->glyph->advance.x / 64); /* FreeType counts in 64ths of a pixel */
    }
    return width;
}
