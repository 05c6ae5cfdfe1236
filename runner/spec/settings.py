"""Suite keys that select cases and govern how they are measured."""

from runner.spec.declare import choice, flag, integer, number, seconds, text

SETTINGS = {
    "description": text("A note for readers of the config."),
    "enabled": flag("false leaves the suite out of the plan."),
    "skip": text("Record every case as skipped, for this reason.", minLength=1),
    "timeout": seconds("The longest that one case may take.", exclusiveMinimum=0),
    "timing": choice("Sample until the rate is known, or time a fixed count.", "adaptive", "fixed"),
    "iterations": integer("Timed launches under fixed timing.", maximum=10**9),
    "cold_iterations": integer("Warm-up launches under fixed timing.", minimum=0, maximum=10**9),
    "min_warmup": seconds("Lengthen a fixed warm-up to at least this."),
    "min_time": seconds("Hold each case under load for at least this long, and report any decay."),
    "max_time": seconds("Stop sampling a rate that will not settle after this.", exclusiveMinimum=0),
    "confidence_percent": number(
        "Stop once the 95% interval is within this share of the figure.", exclusiveMinimum=0, maximum=100
    ),
    "cache": choice("Reuse the operands, or rotate copies so that none stays cached.", "warm", "cold"),
    "initialization": choice(
        "How inputs are filled.", "rand_int", "hpl", "trig_float", aliases={"uniform": "hpl"}
    ),
    "seed": integer("The seed of the inputs.", minimum=0, maximum=2**32 - 1),
}
