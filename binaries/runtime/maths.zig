//! The parts of the toolchain's maths library that have no C name of their own.
const std = @import("std");

fn Unary(comptime name: []const u8) type {
    return struct {
        fn call(x: f64) callconv(.c) f64 {
            return @field(std.math, name)(x);
        }
    };
}

comptime {
    const names = .{
        "acos", "asin",  "asinh", "atan", "atanh", "cbrt",
        "cosh", "expm1", "log1p", "sinh", "tanh",
    };
    for (names) |name| @export(&Unary(name).call, .{ .name = name });
}

// The library gives some negative numbers a result.
export fn acosh(x: f64) f64 {
    return if (x < 1) std.math.nan(f64) else std.math.acosh(x);
}

export fn atan2(y: f64, x: f64) f64 {
    return std.math.atan2(y, x);
}

export fn hypot(x: f64, y: f64) f64 {
    return std.math.hypot(x, y);
}

export fn frexp(x: f64, exponent: *c_int) f64 {
    const parts = std.math.frexp(x);
    exponent.* = if (std.math.isFinite(x)) parts.exponent else 0;
    return parts.significand;
}

export fn parse_double(text: [*]const u8, length: usize) f64 {
    return std.fmt.parseFloat(f64, text[0..length]) catch 0;
}

export fn parse_float(text: [*]const u8, length: usize) f32 {
    return std.fmt.parseFloat(f32, text[0..length]) catch 0;
}
