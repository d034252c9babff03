#version 460
struct Light { vec4 position, color; };
layout(binding = 0) uniform Lights { Light lights[32]; };
layout(location = 0) in vec4 place;
layout(location = 0) out vec4 target;
void main() {
    vec3 point = vec3(place.zw, -0.2), normal = normalize(vec3(place.xy * 0.4, 1.0)), sum = vec3(0);
    for (int i = 0; i < 32; i++) {
        vec3 to_light = lights[i].position.xyz - point;
        float distance = length(to_light);
        if (distance > 0.6 + lights[i].position.w) continue;
        vec3 direction = to_light / distance, halfway = normalize(direction + vec3(0, 0, 1));
        float shine = pow(max(dot(normal, halfway), 1e-3), 24.0), fade = 0.6 + lights[i].position.w - distance;
        sum += lights[i].color.rgb * (max(dot(normal, direction), 0.0) + shine) * fade;
    }
    target = vec4(sum / (sum + 4.0), 1.0);
}
