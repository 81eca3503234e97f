#include "ops/fast/elementwise/operations.h"

bool find_operation(const char *name, Operation *operation)
{
    static const struct {
        const char *name;
        Operation operation;
    } table[] = {
        {"Add", DO_ADD},        {"Sum", DO_ADD},        {"Sub", DO_SUBTRACT},
        {"Mul", DO_MULTIPLY},   {"Div", DO_DIVIDE},     {"Max", DO_MAXIMUM},
        {"Min", DO_MINIMUM},    {"PRelu", DO_PRELU},    {"Pow", DO_POWER},
        {"Mod", DO_REMAINDER},  {"Where", DO_SELECT},   {"Neg", DO_NEGATE},
        {"Abs", DO_ABS},        {"Sqrt", DO_SQRT},      {"Reciprocal", DO_RECIPROCAL},
        {"Exp", DO_EXP},        {"Erf", DO_ERF},        {"Log", DO_LOG},
        {"Sin", DO_SIN},        {"Cos", DO_COS},        {"Floor", DO_FLOOR},
        {"Atan", DO_ATAN},      {"Tan", DO_TAN},        {"Sinh", DO_SINH},
        {"Cosh", DO_COSH},      {"Asinh", DO_ASINH},    {"Acosh", DO_ACOSH},
        {"Atanh", DO_ATANH},    {"IsNaN", DO_IS_NAN},   {"IsInf", DO_IS_INFINITE},
        {"And", DO_AND},        {"Or", DO_OR},          {"Xor", DO_XOR},
        {"Not", DO_XOR},        {"BitwiseAnd", DO_AND}, {"BitwiseOr", DO_OR},
        {"BitwiseXor", DO_XOR}, {"Ceil", DO_CEIL},      {"Round", DO_ROUND},
        {"Sign", DO_SIGN},      {"Less", DO_LESS},      {"LessOrEqual", DO_AT_MOST},
        {"Equal", DO_EQUAL},    {"Greater", DO_LESS},   {"GreaterOrEqual", DO_AT_MOST},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (*name == *table[i].name && strcmp(name, table[i].name) == 0) {
            *operation = table[i].operation;
            return true;
        }
    return false;
}
