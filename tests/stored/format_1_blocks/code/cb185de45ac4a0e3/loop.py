import adaptive_features as af


class Walk(af.LoopModel):
    size: float = 1

    def train(self, rng, times):
        place = 0
        for _ in times:
            yield {"place": place, "is_far": bool(abs(place) > 1), "pair": [place, -place]}
            place += self.size * rng.standard_normal()
