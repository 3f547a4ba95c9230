"""HANet: hierarchical alignment of events, actions and entities (Wu et al., ACM MM 2021)."""

from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, normalize, relu

from kinodex.methods.rescorer import EXCLUDED, Pairs, Rescorer, Tensors, masked
from kinodex.methods.roles import MOST_VERBS, ROLES

_LOCAL_ACTIONS = 10
_LOCAL_ENTITIES = 20
_ACTION_REACH = 2
_ENTITY_FRAMES = 3
_POOLED_SHARE = 8
_SHARPNESS = 4.0
_MARGIN = 0.2
# At full weight the finer levels pull the shared word encoder away from the global one, which is the strongest.
_FINER_LEVEL_WEIGHT = 0.1
_CONCEPT_RANKING_WEIGHT = 0.1
_CONCEPT_LABEL_WEIGHT = 0.01
_EPSILON = 1e-8


class HANet(Rescorer):
    """With `individual`, `local` and `concepts` all False, only the global level is left.

    The paper averages the levels, and trains that average. With `levels_apart`, each is trained by itself and is a view
    of its own, to be weighted on validation: on few videos the finer levels are weak, and drag an average down.

    The last tensor of an encoded window or query holds its concepts: the actions, and then the entities.
    """

    judged_alone = True
    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        width: int,
        *,
        words: int,
        actions: int,
        entities: int,
        word_width: int = 300,
        hidden: int = 1024,
        individual: bool = True,
        local: bool = True,
        concepts: bool = True,
        levels_apart: bool = True,
        window: int = 20,
    ) -> None:
        super().__init__()
        self.individual = individual
        self.local = local
        self.concepts = concepts
        self.window = window
        self.kinds = [actions, entities]
        self.levels_apart = levels_apart
        # An encoder's vectors share most of their length. Left in, it makes every negative as hard as the hardest.
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(()))
        self.views = nn.ModuleList(nn.Sequential(nn.Linear(width, hidden), nn.Dropout(0.2)) for _ in range(3))
        self.frame_attention = nn.Linear(hidden, 1)
        self.word_attention = nn.Linear(hidden, 1)
        self.frame_heads = nn.ModuleList(
            [ConceptHead(hidden, actions, kernel=5), ConceptHead(hidden, entities, kernel=1)]
        )
        self.word_heads = nn.ModuleList(ConceptHead(hidden, count, kernel=1) for count in self.kinds)
        self.excitations = nn.ModuleList(
            nn.Sequential(nn.Linear(hidden, 64, bias=False), nn.ReLU(), nn.Linear(64, hidden, bias=False), nn.Sigmoid())
            for _ in self.kinds
        )
        self.embedding = nn.Embedding(words, word_width)
        self.dropout = nn.Dropout(0.2)
        self.directions = nn.ModuleList(nn.GRU(word_width, hidden, batch_first=True) for _ in range(2))
        for name, weight in self.directions.named_parameters():
            for gate in weight.data.chunk(3):
                if "weight" in name:
                    nn.init.orthogonal_(gate)
                else:
                    nn.init.zeros_(gate)
        self.roles = nn.Parameter(torch.ones(len(ROLES), hidden) + 0.1 * torch.randn(len(ROLES), hidden))
        self.graph = GraphLayer(hidden)

    def encode_windows(self, frames: Tensor, captions: Tensor, mask: Tensor) -> Tensors:
        frames = (frames - self.centre) / self.spread
        event, *parts = (view(frames) * mask[..., None] for view in self.views)
        found = [head(part, mask) for head, part in zip(self.frame_heads, parts, strict=True)]
        pooled = [strongest_mean(each, mask) for each in found]
        excited = [
            part * excite(part.sum(dim=1) / mask.sum(dim=1, keepdim=True))[:, None]
            for excite, part in zip(self.excitations, parts, strict=True)
        ]
        action_tracks = _tracks(found[0], pooled[0], _LOCAL_ACTIONS, mask)
        actions = _around_peaks(action_tracks, mask) @ excited[0]
        entity_tracks = _tracks(found[1], pooled[1], _LOCAL_ENTITIES, mask)
        entities = _best_frames(entity_tracks, mask) @ excited[1]
        whole = _attended(event, self.frame_attention, mask)
        return whole, *parts, actions, entities, mask, torch.cat(pooled, dim=-1)

    def encode_queries(self, *given: Tensor) -> Tensors:
        """From `roles.graph_arrays`."""
        ids, mask, spans, roles, hears = given
        embedded = self.dropout(self.embedding(ids))
        place = torch.arange(int(ids.shape[1]), device=ids.device)
        # Reverses each sentence within its own length, so that the backward pass never starts in padding.
        mirror = (place[:, None] + place == mask.sum(dim=1)[:, None, None] - 1).to(embedded.dtype)
        forwards, _ = self.directions[0](embedded)
        backwards, _ = self.directions[1](mirror @ embedded)
        words = (forwards + mirror @ backwards) / 2
        present = spans.amax(dim=-1)
        parts = masked(words[:, None], spans[..., None]).amax(dim=2) * present[..., None]
        sentence = _attended(words, self.word_attention, mask)[:, None]
        in_role = parts * nn.functional.embedding(roles, self.roles)
        nodes = self.graph(torch.cat([sentence, in_role], dim=1), hears)
        concepts = [strongest_mean(head(words * mask[..., None], mask), mask) for head in self.word_heads]
        return nodes[:, 0], parts, nodes[:, 1:], present, torch.cat(concepts, dim=-1)

    def match(self, queries: Tensors, windows: Tensors) -> Tensor:
        views = self._levels(queries, windows)
        if self.concepts:
            views = torch.cat([views, self._overlap(queries, windows)[None]])
        if not self.levels_apart:
            views = views.mean(dim=0, keepdim=True)
        return views.permute(1, 2, 0)

    def rank_all(self, views: Tensor, untrained: Tensor) -> Tensor:
        return views.mean(dim=-1)

    def loss(self, queries: Tensors, windows: Tensors, pairs: Pairs) -> Tensor:
        """The labels are each caption's concepts, and ones for those that no other caption of its video has alone."""
        total, *finer = (hardest_negative_loss(level, pairs.also_right) for level in self._levels(queries, windows))
        total += _FINER_LEVEL_WEIGHT * sum(finer)
        if self.concepts:
            total += _CONCEPT_RANKING_WEIGHT * hardest_negative_loss(self._overlap(queries, windows), pairs.also_right)
        if self.concepts or self.local:
            labels, counted = pairs.labels
            for predicted in (queries[-1], windows[-1]):
                errors = binary_cross_entropy(predicted.clamp(0, 1), labels, reduction="none") * counted
                for kind, count in zip(errors.split(self.kinds, dim=1), counted.split(self.kinds, dim=1), strict=True):
                    total += _CONCEPT_LABEL_WEIGHT * (kind.sum(dim=1) / count.sum(dim=1).clamp(min=1)).mean()
        return total

    def _levels(self, queries: Tensors, windows: Tensors) -> Tensor:
        """[levels, queries, windows], the global one first; or their average alone."""
        sentence, individual, local, present, _ = queries
        event, frame_actions, frame_entities, actions, entities, mask, _ = windows
        levels = [normalize(sentence, dim=-1) @ normalize(event, dim=-1).T]
        kinds = slice(MOST_VERBS), slice(MOST_VERBS, None)
        for kind, frames, clips in zip(kinds, (frame_actions, frame_entities), (actions, entities), strict=True):
            if self.individual:
                levels.append(align(individual[:, kind], present[:, kind], frames, mask))
            if self.local:
                levels.append(align(local[:, kind], present[:, kind], clips, torch.ones_like(clips[..., 0])))
        return torch.stack(levels) if self.levels_apart else torch.stack(levels).mean(dim=0, keepdim=True)

    def _overlap(self, queries: Tensors, windows: Tensors) -> Tensor:
        pairs = zip(queries[-1].split(self.kinds, dim=1), windows[-1].split(self.kinds, dim=1), strict=True)
        return torch.stack([jaccard(*pair) for pair in pairs]).mean(dim=0)


def align(phrases: Tensor, present: Tensor, parts: Tensor, mask: Tensor) -> Tensor:
    """Each of a query's `phrases` [queries, n, hidden] against what it attends to in `parts` [windows, m, hidden]."""
    products = torch.einsum("qnd,wmd->qwnm", normalize(phrases, dim=-1), parts)
    gram = parts @ parts.transpose(1, 2)
    cosines = relu(products / ((parts * parts).sum(dim=-1) + _EPSILON).sqrt()[:, None]) * mask[:, None]
    spread = ((cosines * cosines).sum(dim=-1, keepdim=True) + _EPSILON).sqrt()
    attention = masked(_SHARPNESS * cosines / spread, mask[:, None]).softmax(dim=-1)
    lengths = ((torch.einsum("qwnm,wmj->qwnj", attention, gram) * attention).sum(dim=-1) + _EPSILON).sqrt()
    each = (attention * products).sum(dim=-1) / lengths
    return (each * present[:, None]).sum(dim=-1) / present.sum(dim=-1, keepdim=True).clamp(min=1)


def jaccard(said: Tensor, shown: Tensor) -> Tensor:
    """[queries, concepts] and [windows, concepts] to [queries, windows]."""
    # The sums of minima and of maxima, from the one distance. Taken directly, they were most of a training step.
    total = said.sum(dim=-1, keepdim=True) + shown.sum(dim=-1)
    # OpenVINO's converter mistranslates `cdist`.
    is_exporting = torch.compiler.is_exporting()
    apart = (said[:, None] - shown).abs().sum(dim=-1) if is_exporting else torch.cdist(said, shown, p=1)
    return (total - apart) / (total + apart + _EPSILON)


def hardest_negative_loss(scores: Tensor, also_right: Tensor) -> Tensor:
    right = also_right | torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    negatives = scores.masked_fill(right, EXCLUDED)
    hinges = [relu(_MARGIN + negatives.amax(dim=axis) - scores.diagonal()) for axis in (0, 1)]
    return torch.stack(hinges).sum(dim=0).mean()


def strongest_mean(found: Tensor, mask: Tensor) -> Tensor:
    """For each concept of [batch, steps, concepts], the mean of its best eighth of the real steps."""
    most = ceil(int(found.shape[1]) / _POOLED_SHARE)
    best = (found * mask[..., None]).topk(most, dim=1).values
    taken = (torch.arange(most, device=mask.device) * _POOLED_SHARE < mask.sum(dim=1, keepdim=True)).to(found.dtype)
    return (best * taken[..., None]).sum(dim=1) / taken.sum(dim=1, keepdim=True)


class ConceptHead(nn.Module):
    """[batch, steps, hidden], zero where padded, to probabilities [batch, steps, concepts]."""

    def __init__(self, hidden: int, concepts: int, kernel: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(hidden, concepts, kernel, padding=kernel // 2)
        self.norm = nn.BatchNorm1d(concepts)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        logits = self.convolution(steps.transpose(1, 2)).float()
        if not self.training:
            return self.norm(logits).transpose(1, 2).sigmoid()
        # Padding must not enter the batch's statistics.
        logits = logits.transpose(1, 2)
        return logits.index_put((mask > 0,), self.norm(logits[mask > 0])).sigmoid()


class GraphLayer(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.queries = nn.Linear(hidden, hidden // 2)
        self.keys = nn.Linear(hidden, hidden // 2)
        self.message = nn.Sequential(nn.Linear(hidden, hidden, bias=False), nn.Dropout(0.5))
        self.norm = nn.LayerNorm(hidden)

    def forward(self, nodes: Tensor, hears: Tensor) -> Tensor:
        logits = self.queries(nodes) @ self.keys(nodes).transpose(1, 2) / self.keys.out_features**0.5
        attention = masked(logits, hears).softmax(dim=-1) * hears
        return self.norm(nodes + self.message(attention @ nodes))


def _attended(steps: Tensor, attention: nn.Module, mask: Tensor) -> Tensor:
    return (masked(attention(steps), mask[..., None]).softmax(dim=1) * steps).sum(dim=1)


def _tracks(found: Tensor, pooled: Tensor, count: int, mask: Tensor) -> Tensor:
    """How each of a window's strongest concepts scores over its frames: [windows, count, frames]."""
    strongest = pooled.topk(min(count, int(pooled.shape[1])), dim=1).indices
    rows = strongest[..., None].expand(-1, -1, int(mask.shape[1]))
    return masked(found.transpose(1, 2).gather(1, rows), mask[:, None])


def _around_peaks(tracks: Tensor, mask: Tensor) -> Tensor:
    """Weights [windows, count, frames] for the five frames about each peak, or as many of them as there are."""
    apart = torch.arange(int(mask.shape[1]), device=mask.device) - tracks.argmax(dim=-1, keepdim=True)
    return normalize((apart.abs() <= _ACTION_REACH) * mask[:, None], p=1, dim=-1)


def _best_frames(tracks: Tensor, mask: Tensor) -> Tensor:
    best = tracks.topk(min(_ENTITY_FRAMES, int(mask.shape[1])), dim=-1).values
    least = torch.where(mask.sum(dim=1)[:, None] < _ENTITY_FRAMES, best[..., 0], best[..., -1])
    return normalize((tracks >= least[..., None]) * mask[:, None], p=1, dim=-1)
