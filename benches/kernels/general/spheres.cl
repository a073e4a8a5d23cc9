// Ray casting: structs, helper functions, early returns and float3.
// global: 512 512
// args: out:f32:262144 in:f32:256 int:64
typedef struct { float3 origin, direction; } Ray;

static float distance_to(const Ray *ray, float4 sphere) {
    float3 apart = sphere.xyz - ray->origin;
    float along = dot(apart, ray->direction), radius = 0.1f * sphere.w;
    float inside = radius * radius - dot(apart, apart) + along * along;
    if (inside < 0) return INFINITY;
    return along - sqrt(inside) < 0 ? INFINITY : along;
}

kernel void run(global float *depth, global const float4 *spheres, int count) {
    float2 pixel = (float2)(get_global_id(0), get_global_id(1)) / 512 - 0.5f;
    Ray ray = {(float3)(0.5f, 0.5f, -1), normalize((float3)(pixel, 1))};
    float nearest = 1000, glow = 0;
    for (int i = 0; i < count; i++) {
        nearest = fmin(nearest, distance_to(&ray, spheres[i]));
        glow += 1 / (1 + length(cross(spheres[i].xyz - ray.origin, ray.direction)));
    }
    depth[get_global_id(1) * 512 + get_global_id(0)] = glow + (nearest < 1000) * 1e-3f;
}
