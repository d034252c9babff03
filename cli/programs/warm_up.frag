#version 460
layout(binding = 0) uniform texture2D picture;
layout(binding = 1) uniform sampler wrapping;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 target;
void main() {
    target = sqrt(texture(sampler2D(picture, wrapping), uv));
}
