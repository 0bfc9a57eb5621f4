// esbuild and vitest both load a file with this suffix as a string.
declare module '*?raw' {
  const text: string;
  export default text;
}

// With this suffix, the string is that program as one file. See scripts/build/program-text.ts.
declare module '*?bundle' {
  const text: string;
  export default text;
}
