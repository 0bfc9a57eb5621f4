import { renderToString } from 'ink';
import { createElement } from 'react';

/** The lines that a component draws in a window of this size. */
export const draw = (component, props, size = { width: 79, height: 23 }): string[] =>
  renderToString(createElement(component, { ...props, size }), { columns: size.width + 1 }).split('\n');
