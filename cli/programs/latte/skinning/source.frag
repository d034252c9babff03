#version 450
layout(location = 0) in vec4 shade;
layout(location = 1) in vec4 along;
layout(location = 2) in vec2 motion;
layout(location = 0) out vec4 target;
void main() {
    target = shade + 0.1 * along + 0.2 * motion.xyxy;
}
