#version 460
layout(binding = 0) uniform texture2D picture;
layout(binding = 1) uniform sampler bilinear;
layout(location = 0) in vec4 place;
layout(location = 0) out vec4 target;
void main() {
    vec4 sum = vec4(0);
    for (int y = -2; y <= 2; y++)
        for (int x = -2; x <= 2; x++) sum += texture(sampler2D(picture, bilinear), place.zw + vec2(x, y) / 700.0);
    target = sum / 25.0;
}
