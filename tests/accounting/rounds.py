def call(model="full", prompt=1000, cached=0, written=0, output=100, **more):
    counts = {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": output}
    return {"model": model, "cache_created_tokens": written} | counts | more
