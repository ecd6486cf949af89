"use strict";

// Pages repel each other, links pull, and nothing is random: a report looks the same each time.
class ForceLayout {
  constructor(nodes, links, aspect) {
    Object.assign(this, { nodes, links, aspect, heat: 1 });
    nodes.forEach((node, place) => {
      const angle = node.group === null ? place * 2.4 : node.group * 2.4 + Math.sin(place) * 0.5;
      const distance = 22 * Math.sqrt(place);
      Object.assign(node, { x: distance * Math.cos(angle), y: distance * Math.sin(angle), vx: 0, vy: 0, ties: 0 });
    });
    for (const { source, target } of links) {
      source.ties += 1;
      target.ties += 1;
    }
  }

  get settled() {
    return this.heat < 0.004;
  }

  step() {
    this.heat *= 0.982;
    this.#pull();
    this.#repel();
    for (const node of this.nodes) {
      const gravity = this.heat * (node.ties ? 0.06 : 0.12);
      node.vx = node.pinned ? 0 : (node.vx - (node.x * gravity) / this.aspect) * 0.6;
      node.vy = node.pinned ? 0 : (node.vy - node.y * gravity * this.aspect) * 0.6;
      node.x += node.vx;
      node.y += node.vy;
    }
  }

  #pull() {
    for (const { source, target } of this.links) {
      const dx = target.x - source.x;
      const dy = target.y - source.y;
      const distance = Math.hypot(dx, dy) || 1;
      const slack = distance - 36 - source.radius - target.radius;
      const kinship = source.group === target.group ? 1 : 0.4;
      const force = ((slack / distance) * this.heat * kinship) / Math.min(source.ties, target.ties);
      const give = source.ties / (source.ties + target.ties); // a hub moves less
      target.vx -= dx * force * give;
      target.vy -= dy * force * give;
      source.vx += dx * force * (1 - give);
      source.vy += dy * force * (1 - give);
    }
  }

  #repel() {
    const { nodes } = this;
    for (let i = 0; i < nodes.length; i++) {
      for (let j = i + 1; j < nodes.length; j++) {
        const dx = nodes[j].x - nodes[i].x || 0.01;
        const dy = nodes[j].y - nodes[i].y;
        const distance = Math.hypot(dx, dy);
        const overlap = Math.max(0, nodes[i].radius + nodes[j].radius + 6 - distance);
        const force = (170 * this.heat) / Math.max(distance * distance, 100) + (0.5 * overlap) / distance;
        nodes[i].vx -= dx * force;
        nodes[i].vy -= dy * force;
        nodes[j].vx += dx * force;
        nodes[j].vy += dy * force;
      }
    }
  }
}
