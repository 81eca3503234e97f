/* The oriented bounding boxes (OBB) of YOLO, for things seen from above.
 *
 * Each prediction follows its classes with an angle, in radians, by which its box is turned about
 * its centre. Since y points down, a positive angle turns it clockwise:
 *
 *     along  = (cos angle, sin angle) * width / 2
 *     across = (-sin angle, cos angle) * height / 2
 *     corner = centre +- along +- across
 *
 * rotated_nms.c removes the duplicates. */
#include "api/vision/detect/heads.h"

/* box is upright, in pixels of the input. A letterbox scales both axes alike, and keeps the angle.
 * A stretch would shear the box, and the result then has the sheared box's width and area. */
karat_oriented_box oriented_to_photo(const Placement *placement, karat_box box, float angle)
{
    double scale_x = placement->x.scale, scale_y = placement->y.scale;
    double x = to_photo(&placement->x, (box.left + box.right) / 2);
    double y = to_photo(&placement->y, (box.top + box.bottom) / 2);
    double along_x = cosf(angle) / scale_x, along_y = sinf(angle) / scale_y;
    double growth = hypot(along_x, along_y), turned = atan2(along_y, along_x);
    double width = (box.right - box.left) * growth;
    double height = (box.bottom - box.top) / (growth * scale_x * scale_y);

    karat_oriented_box result = {.x = (float)x,
                                 .y = (float)y,
                                 .width = (float)width,
                                 .height = (float)height,
                                 .angle = (float)turned};
    static const int signs[4][2] = {{1, 1}, {1, -1}, {-1, -1}, {-1, 1}};
    for (int i = 0; i < 4; i++) {
        double along = signs[i][0] * width / 2, across = signs[i][1] * height / 2;
        result.corners[i][0] = (float)(x + along * cos(turned) - across * sin(turned));
        result.corners[i][1] = (float)(y + along * sin(turned) + across * cos(turned));
    }
    return result;
}

/* The least upright box around it, clipped to the photo. */
karat_box enclosing_box(const karat_oriented_box *box, Size photo)
{
    float reach_x = fmaxf(fabsf(box->corners[0][0] - box->x), fabsf(box->corners[1][0] - box->x));
    float reach_y = fmaxf(fabsf(box->corners[0][1] - box->y), fabsf(box->corners[1][1] - box->y));
    return (karat_box){
        (float)clamp(box->x - reach_x, photo.width), (float)clamp(box->y - reach_y, photo.height),
        (float)clamp(box->x + reach_x, photo.width), (float)clamp(box->y + reach_y, photo.height)};
}
